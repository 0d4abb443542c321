#include "models/conditional.hpp"

#include <fmt/format.h>
#include <numbers>

#include "density/exact_energy.hpp"
#include "export/tracer.hpp"
#include "kernels/member_networks.hpp"

namespace ergon {
namespace {

using std::numbers::pi;

constexpr double kMargin = 0.9;  // In deviations. An indicator that was never set stays outside.
constexpr std::int64_t kWidestFusedHead = 100;
constexpr std::int64_t kResampled = 48;
constexpr std::int64_t kCheckingPoints = 512;
constexpr double kSlopeGain = 0.5;

Tensor bounded(const Tensor& values, double bound) { return bound * (values / bound).tanh(); }

Tensor cell_edges_for(std::int64_t cells) {
  return (1 - at::linspace(0, pi, cells + 1, at::kDouble).cos()) / 2;
}

/// `[1, cells, 1]`
Tensor middle_angles(const Tensor& edges) {
  return ((at::ones_like(edges.diff()).cumsum(0) - 0.5) / (edges.numel() - 1)).view({1, -1, 1});
}

/// `[N, M, size, size]` matrices that have these values under their diagonals, and else 0.
Tensor under_diagonal(const Tensor& values, std::int64_t size) {
  std::vector<std::int64_t> places(size * size);
  for (std::int64_t i = 0, next = 0; i < size; ++i) {
    for (std::int64_t j = 0; j < i; ++j) places[i * size + j] = ++next;
  }
  return at::constant_pad_nd(values, {1, 0})
      .index_select(2, at::tensor(places).to(values.device()))
      .unflatten(2, {size, size});
}

kernel::MixtureHead head_of(const ConditionalEnergy::Shape& shape) {
  return {.outputs = static_cast<std::size_t>(shape.outputs),
          .components = static_cast<std::size_t>(shape.components),
          .groups = shape.groups,
          .scale_bound = static_cast<float>(shape.scale_bound)};
}

kernel::MemberLayer for_kernel(const FusedForm::Layer& layer) {
  return {.weights = values_of(layer.weight).data(),
          .biases = values_of(layer.bias).data(),
          .inputs = static_cast<std::size_t>(layer.weight.size(1)),
          .outputs = static_cast<std::size_t>(layer.weight.size(2))};
}

}  // namespace

ConditionalEnergy::ConditionalEnergy(const Shape& shape, Generator& generator) : shape_(shape) {
  const auto add_layer = [&](std::int64_t inputs, std::int64_t width, double gain, double spread) {
    layers_.push_back(
        {.weight = register_parameter(
             fmt::format("weight{}", layers_.size()),
             gain / std::sqrt(inputs) * at::randn({shape.members, inputs, width}, generator)),
         .bias = register_parameter(fmt::format("bias{}", layers_.size()),
                                    spread * at::randn({shape.members, 1, width}, generator))});
  };
  auto inputs = shape.contexts;
  for (const auto width : shape.hidden) add_layer(std::exchange(inputs, width), width, 2, 0.5);
  // The last layer's weights are just large enough for the components to part.
  add_layer(inputs, shape.head(), 0.02, 0.1);
  if (shape.components > 1) {
    // One component starts light and wide, to take the rows that jump.
    const auto wide = component_biases().select(2, -1);
    wide.select(2, 0) -= 2;
    wide.narrow(2, 1 + shape.outputs, shape.outputs) += 1;
  }
  if (shape.has_linear_part) add_layer(shape.contexts, shape.head(), 0, 0);
  if (const auto pairs = shape.outputs * (shape.outputs - 1) / 2; shape.is_autoregressive)
    slopes_ = {
        .weight = register_parameter("slope_weight", at::zeros({shape.members, inputs, pairs})),
        .bias = register_parameter("slope_bias", at::zeros({shape.members, 1, pairs}))};
  if (shape.has_linear_start) {
    start_weights_ = register_buffer("start_weights",
                                     at::zeros({shape.members, shape.contexts + 1, shape.outputs}));
    units_ = register_buffer("units", at::ones({shape.outputs}));
  }
  if (!shape.correction_hidden.empty()) add_correction(shape.correction_hidden, generator);
  if (!shape.residual_base.empty())
    residuals_ =
        register_module("residuals", make_base(shape.residual_base, {.continuous = shape.outputs}));

  const auto bounds = at::special_ndtri(at::linspace(0, 1, shape.strata + 1, at::kDouble));
  stratum_means_ = register_buffer(
      "stratum_means",
      (-(-bounds.square() / 2).exp().diff() * shape.strata / std::sqrt(2 * pi)).to(at::kFloat));
  // A Latin hypercube of opposite pairs, which cancels what is additive or odd in f.
  auto fixed = seeded_generator(0);
  const auto half =
      at::randn({shape.members * shape.components, shape.strata / 2, shape.outputs}, fixed);
  draw_strata_ = register_buffer(
      "draw_strata",
      at::cat({half, -half}, 1).argsort(/*stable=*/true, 1).argsort(/*stable=*/true, 1));
  gate_slots_ = register_buffer("gate_slots", at::full({shape.outputs}, shape.slots(), at::kLong));
  is_gate_ = register_buffer("is_gate", at::zeros({shape.slots()}, at::kLong));
  for (std::int64_t i = 0; i < std::ssize(shape.gates); ++i) {
    if (shape.gates[i] < 0) continue;
    const auto slots = shape.groups.at(shape.gates[i]);
    const auto first = std::reduce(shape.groups.begin(), shape.groups.begin() + shape.gates[i]);
    gate_slots_[i] = first;
    is_gate_.narrow(0, first, slots).fill_(1);
  }
  cell_edges_ = register_buffer("cell_edges", cell_edges_for(kCells));
  range_ = register_buffer("range", at::zeros({2, shape.contexts}));
}

void ConditionalEnergy::add_correction(const std::vector<std::int64_t>& hidden,
                                       Generator& generator) {
  const Architecture architecture{
      .potential = {}, .inputs = shape_.correction_inputs() + shape_.contexts, .hidden = hidden};
  exchange_correction(std::make_shared<Network>(architecture, 0, generator));
}

std::shared_ptr<Network> ConditionalEnergy::exchange_correction(std::shared_ptr<Network> other) {
  if (correction_) unregister_module("correction");
  if (other) register_module("correction", other);
  shape_.correction_hidden = other ? other->widths() : std::vector<std::int64_t>();
  return std::exchange(correction_, std::move(other));
}

void ConditionalEnergy::shape_residuals(const BaseKind& kind, const Tensor& z,
                                        const Tensor& contexts, Generator& generator) {
  const at::NoGradGuard no_grad;
  const auto [mean, deviation] = base_given(contexts).whole.mean_and_deviation();
  shape_.residual_base = kind.name;
  residuals_ =
      register_module("residuals", fit_base(kind, ((z - mean) / deviation).cpu(), generator));
  residuals_->to(z.device());
}

Tensor ConditionalEnergy::component_biases() const {
  return layers_[shape_.hidden.size()]
      .bias.detach()
      .slice(2, shape_.outputs)
      .unflatten(2, {shape_.components, -1});
}

void ConditionalEnergy::start_at(const Tensor& log_chances) {
  component_biases().slice(3, 1 + 2 * shape_.outputs) += log_chances;
}

void ConditionalEnergy::start_from(const Tensor& weights, const Tensor& units) {
  start_weights_.copy_(weights);
  units_.copy_(units);
}

void ConditionalEnergy::widen(std::int64_t coordinate, double log_factor) {
  component_biases().select(3, 1 + shape_.outputs + coordinate) += log_factor;
  if (own_ && shape_.own_is_alone) own_->widen(log_factor / static_cast<double>(shape_.outputs));
}

void ConditionalEnergy::seen(const Tensor& contexts) {
  const auto own = features_in(contexts);
  range_.copy_(at::stack(
      {range_[0].minimum(own.amin(0) - kMargin), range_[1].maximum(own.amax(0) + kMargin)}));
}

Tensor ConditionalEnergy::angle_of(const Tensor& ranks) {
  // At the ends its slope is infinite.
  const double end = ranks.requires_grad() ? 1 - 1e-6 : 1;
  return (1 - 2 * ranks).clamp(-end, end).acos() / pi;
}

Tensor ConditionalEnergy::heads(const Tensor& contexts, bool with_slopes) const {
  const auto through = [](const FusedForm::Layer& layer, const Tensor& inputs) {
    return at::baddbmm(layer.bias, inputs, layer.weight);
  };
  const auto features = features_in(contexts);
  auto units = features;
  for (const auto& layer : std::span(layers_).first(shape_.hidden.size()))
    units = at::silu(through(layer, units));
  auto all = through(layers_[shape_.hidden.size()], units);
  if (shape_.has_linear_part) all = all + through(layers_.back(), features);
  return with_slopes ? at::cat({all, kSlopeGain * through(slopes_, units)}, 2) : all;
}

RowMixtures ConditionalEnergy::mixtures(const Tensor& heads) const {
  const auto count = shape_.outputs;
  const auto halves =
      heads.split_with_sizes({count, shape_.head() - count, heads.size(2) - shape_.head()}, 2);
  std::vector<std::int64_t> sizes{1, count, count};
  sizes.insert(sizes.end(), shape_.groups.begin(), shape_.groups.end());
  const auto own = halves[1].unflatten(2, {shape_.components, -1}).split_with_sizes(sizes, 3);
  std::vector chances(own.begin() + 3, own.end());
  for (auto& logits : chances) logits = logits.log_softmax(3);
  return {.log_weights = own[0].squeeze(3).log_softmax(2).flatten(1),
          .means = (halves[0].unsqueeze(2) + own[1]).flatten(1, 2),
          .log_scales = bounded(own[2], shape_.scale_bound).flatten(1, 2),
          .log_chances = chances.empty() ? Tensor() : at::cat(chances, 3).flatten(1, 2),
          .slopes = halves[2].size(2) == 0
                        ? Tensor()
                        : under_diagonal(halves[2], count).repeat_interleave(shape_.components, 1)};
}

RowMixtures ConditionalEnergy::mixtures_of(const Tensor& contexts, const Tensor& usual) const {
  const auto features = features_in(contexts).contiguous();
  if (!suits_exact_kernel(features) || shape_.is_autoregressive || shape_.hidden.empty())
    return mixtures(
        heads(contexts.expand({shape_.members, -1, -1}), shape_.is_autoregressive).transpose(0, 1));
  TORCH_CHECK(features.size(1) == shape_.contexts &&
              (!usual.defined() || usual.numel() == shape_.contexts));
  kernel::MemberNetworks networks{
      .members = static_cast<std::size_t>(shape_.members),
      .head = head_of(shape_),
      .layers = {},
      .linear = shape_.has_linear_part ? for_kernel(layers_.back()) : kernel::MemberLayer(),
      .usual = usual.defined() ? values_of(usual).data() : nullptr};
  for (const auto& layer : std::span(layers_).first(shape_.hidden.size() + 1))
    networks.layers.push_back(for_kernel(layer));
  const auto array = [&](std::int64_t each) {
    return features.new_empty({shape_.members * shape_.components, each, features.size(0)});
  };
  const std::array all{array(1), array(shape_.outputs), array(shape_.outputs),
                       array(shape_.slots())};
  kernel::give_mixtures(networks, values_of(features),
                        {.log_weights = values_of(all[0]).data(),
                         .means = values_of(all[1]).data(),
                         .log_scales = values_of(all[2]).data(),
                         .log_chances = values_of(all[3]).data()});
  return {.log_weights = all[0].squeeze(1).t(),
          .means = all[1].movedim(2, 0),
          .log_scales = all[2].movedim(2, 0),
          .log_chances = shape_.groups.empty() ? Tensor() : all[3].movedim(2, 0)};
}

ConditionalEnergy::Given ConditionalEnergy::base_given(const Tensor& contexts,
                                                       const Tensor& log_shares,
                                                       const Adjustment& adjust,
                                                       const Tensor& usual) const {
  auto base = mixtures_of(contexts, usual);
  if (shape_.has_linear_start)
    base = base.scaled(starts(contexts.expand({shape_.members, -1, -1}))
                           .transpose(0, 1)
                           .repeat_interleave(shape_.components, 1),
                       units_.view({1, 1, -1}));
  base.log_weights = log_shares.defined()
                         ? base.log_weights + log_shares.repeat_interleave(shape_.components, 1)
                         : base.log_weights - std::log(shape_.members);
  const auto plain = base;
  if (adjust) adjust(base);
  const auto log_presence = shape_.groups.empty()
                                ? at::zeros_like(base.means)
                                : at::constant_pad_nd(base.log_chances.movedim(0, 2), {0, 0, 0, 1})
                                      .index_select(1, gate_slots_)
                                      .movedim(2, 0);
  Given rows{.contexts = contexts,
             .base = base,
             .log_presence = log_presence,
             .whole = {.log_weights = shape_.groups.empty() && !log_shares.defined()
                                          ? base.log_weights
                                          : log_normalised(base.log_weights + log_presence.sum(2)),
                       .means = base.means,
                       .log_scales = base.log_scales,
                       .slopes = base.slopes}};
  if (own_ && adjust) rows.coldness = (plain.widths() / base.widths()).square().mean(2);
  if (!correction_ || shape_.outputs > 1) return rows;
  rows.centres = rows.whole.ranks(base.means).mT();
  rows.log_widths = (rows.whole.log_density(base.means).unsqueeze(1) + base.log_scales.mT())
                        .clamp_min(kNarrowest);
  return rows;
}

Tensor ConditionalEnergy::shape_at(const Tensor& residuals) const {
  const auto u = residuals.flatten(0, 1);
  const auto ratios = residuals_->forward(u) - (u.square() + std::log(2 * pi)).sum(1) / 2;
  return ratios.clamp(-kBound, kBound).view({-1, residuals.size(1)});
}

Tensor ConditionalEnergy::correction_at_angles(const Given& rows, const Tensor& angles) const {
  Tensor fixed;
  if (residuals_) {
    // Tukey's approximation to the normal quantile, at the rank sin²(π angle / 2).
    const auto power = [](const Tensor& part) { return (pi / 2 * part).sin().pow(0.28); };
    fixed = shape_at(4.91 * (power(angles) - power(1 - angles)));
    if (!correction_) return fixed + 0 * rows.whole.log_weights.slice(1, 0, 1).exp();
  }
  const auto& base = rows.whole;
  const auto offsets = (((1 - (pi * angles).cos()) / 2 - rows.centres) * (-rows.log_widths).exp())
                           .clamp(-kFurthest, kFurthest);
  const auto shares =
      (base.log_weights.unsqueeze(1) - rows.log_widths).addcmul(offsets, offsets, -0.5).softmax(2);
  const auto place = (shares * offsets).sum(2, /*keepdim=*/true);
  const auto scale = (shares - base.log_weights.exp().unsqueeze(1)).bmm(base.log_scales);
  const auto inputs = at::cat({(pi * (angles - 0.5)).expand_as(place), place, scale}, 2);
  const auto learnt =
      bounded(correction_->forward(2 * shape_.sharpness * inputs, rows.contexts), kBound);
  return residuals_ ? learnt + fixed : learnt;
}

Tensor ConditionalEnergy::own_at(const Given& rows, const Tensor& coordinates) const {
  const auto cells = rows.contexts.slice(1, shape_.contexts);
  auto energies = own_->forward(coordinates, cells);
  if (rows.coldness.defined()) energies = energies * rows.coldness;
  if (shape_.own_is_alone) energies = energies + rows.whole.log_density(coordinates);
  return held(rows, at::where(OwnEnergy::is_whole(cells), energies, 0.0));
}

Tensor ConditionalEnergy::correction_at(const Given& rows, const Tensor& coordinates) const {
  if (own_) return own_at(rows, coordinates);
  if (is_by_ranks()) return correction_at_angles(rows, angle_of(rows.whole.ranks(coordinates)));
  const auto [mean, deviation] = rows.whole.mean_and_deviation();
  const auto standard = (coordinates - mean.unsqueeze(1)) / deviation.unsqueeze(1);
  if (!correction_) return shape_at(standard);
  std::vector inputs{standard};
  inputs.reserve(1 + shape_.reaches.size());
  for (const double reach : shape_.reaches) {
    const auto places = [&](const Tensor& some) {
      return rows.whole.places_in_modes(some.transpose(0, 1), reach).transpose(0, 1);
    };
    inputs.push_back(
        traced::in_parts(coordinates.transpose(0, 1), places).transpose(0, 1).clamp(-2, 2));
  }
  const auto learnt =
      bounded(correction_->forward(shape_.sharpness * at::cat(inputs, 2), rows.contexts), kBound);
  return residuals_ ? learnt + shape_at(standard) : learnt;
}

Tensor ConditionalEnergy::draw_order(const Given& rows) const {
  if (rows.base.slopes.defined()) return fixed_draws(rows).argsort(/*stable=*/true, 2);
  return draw_strata_.argsort(/*stable=*/true, 1).expand({rows.contexts.size(0), -1, -1, -1});
}

ConditionalEnergy::Given ConditionalEnergy::given(const Tensor& contexts, const Tensor& log_shares,
                                                  const Adjustment& adjust,
                                                  const Tensor& usual) const {
  auto rows = base_given(contexts, log_shares, adjust, usual);
  if (!is_tilted()) return rows;
  if (is_by_ranks()) {
    const auto edges = cell_edges_.type_as(contexts);
    const auto heights = (-correction_at_angles(rows, middle_angles(edges))).exp();
    const auto z = heights.mv(edges.diff());
    rows.importance_weights = heights / z.unsqueeze(1);
    rows.log_z = z.log();
    return rows;
  }
  auto corrections = correction_at(rows, fixed_draws(rows).flatten(1, 2));
  if (own_) {
    const auto log_means =
        (-corrections).unflatten(1, {-1, shape_.strata}).logsumexp(2) - std::log(shape_.strata);
    rows.level = -(rows.whole.log_weights + log_means).logsumexp(1, /*keepdim=*/true);
    corrections = held(rows, corrections);
  }
  const auto heights = (-corrections).exp().unflatten(1, {-1, shape_.strata});
  const auto z = (rows.whole.log_weights.exp() * heights.mean(2)).sum(1);
  rows.importance_weights = heights / z.view({-1, 1, 1});
  rows.log_z = z.log();
  return rows;
}

Tensor ConditionalEnergy::log_density(const Given& rows, const Tensor& points) const {
  auto from_base = rows.base.log_density(points);
  if (!is_tilted()) return from_base;
  const auto coordinates = points.slice(2, 0, shape_.outputs);
  auto corrections = correction_at(rows, coordinates.nan_to_num(0));
  if (rows.log_z.defined()) corrections = corrections + rows.log_z.unsqueeze(1);
  return from_base - corrections.masked_fill(coordinates.isnan().any(2), 0);
}

std::int64_t ConditionalEnergy::uniforms_for_draw() const {
  const auto count = is_tilted() ? kResampled : 1;
  return 1 + count * (1 + std::ssize(shape_.groups)) + traced::uniforms_for(count * shape_.outputs);
}

Tensor ConditionalEnergy::draw(const Given& rows, const Tensor& uniforms) const {
  const auto count = is_tilted() ? kResampled : 1;
  const auto end = 1 + count * (1 + std::ssize(shape_.groups));
  const auto points =
      rows.base.place(uniforms.slice(1, 1, end).unflatten(1, {count, -1}),
                      traced::normals_from(uniforms.slice(1, end), count * shape_.outputs)
                          .unflatten(1, {count, shape_.outputs}),
                      shape_.groups);
  if (!is_tilted()) return points.squeeze(1);
  const auto is_whole = at::constant_pad_nd(points.slice(2, shape_.outputs), {0, 1}, 1)
                            .index_select(2, gate_slots_)
                            .amin(2);
  const auto energies =
      (correction_at(rows, points.slice(2, 0, shape_.outputs)) + rows.log_z.unsqueeze(1)) *
      is_whole;
  const auto chosen = chosen_by(uniforms.slice(1, 0, 1), (-energies).softmax(1).unsqueeze(1));
  return points.gather(1, chosen.unsqueeze(2).expand({-1, 1, points.size(2)})).squeeze(1);
}

Tensor ConditionalEnergy::log_z_errors(const Tensor& contexts, Generator& generator) const {
  const auto rows = given(contexts);
  if (!is_by_ranks())
    return rows.log_z -
           (-correction_at(rows, rows.whole.draw(kCheckingPoints, generator))).exp().mean(1).log();
  const auto edges = cell_edges_for(kCheckingPoints).to(contexts.options());
  return rows.log_z -
         (-correction_at_angles(rows, middle_angles(edges))).exp().mv(edges.diff()).log();
}

Tensor ConditionalEnergy::base_loss(const Tensor& points, const Tensor& contexts,
                                    bool uses_slopes) const {
  const auto each = contexts.unflatten(0, {shape_.members, -1});
  const auto own = heads(each, uses_slopes);
  auto z = points;
  if (shape_.has_linear_start) {
    z = points.clone();
    z.slice(1, 0, shape_.outputs).sub_(starts(each).flatten(0, 1)).div_(units_);
  }
  if (uses_slopes || !z.is_cpu() || z.scalar_type() != at::kFloat ||
      shape_.head() > kWidestFusedHead)
    return -mixtures(own.flatten(0, 1).unsqueeze(1)).log_density(z.unsqueeze(1)).mean();
  const auto gradient = at::empty(own.sizes());
  kernel::head_slopes(head_of(shape_), values_of<float>(own), values_of<float>(z.contiguous()),
                      values_of<float>(gradient));
  return (own * gradient.div_(z.size(0))).sum();
}

}  // namespace ergon
