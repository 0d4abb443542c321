#include "models/conditional.hpp"

#include <fmt/format.h>
#include <numbers>

#include "export/tracer.hpp"
#include "kernels/mixture_head.hpp"

namespace ergon {
namespace {

using std::numbers::pi;

constexpr double kMargin = 0.9;  // In deviations. An indicator that was never set stays outside.
constexpr std::int64_t kWidestFusedHead = 100;
constexpr std::int64_t kResampled = 48;
constexpr std::int64_t kCheckingPoints = 512;

Tensor bounded(const Tensor& values, double bound) { return bound * (values / bound).tanh(); }

Tensor cell_edges_for(std::int64_t cells) {
  return (1 - at::linspace(0, pi, cells + 1, at::kDouble).cos()) / 2;
}

/// `[1, cells, 1]`
Tensor middle_angles(const Tensor& edges) {
  return ((at::ones_like(edges.diff()).cumsum(0) - 0.5) / (edges.numel() - 1)).view({1, -1, 1});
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

void ConditionalEnergy::widen(std::int64_t coordinate, double log_factor) {
  component_biases().select(3, 1 + shape_.outputs + coordinate) += log_factor;
}

void ConditionalEnergy::seen(const Tensor& contexts) {
  range_.copy_(at::stack({range_[0].minimum(contexts.amin(0) - kMargin),
                          range_[1].maximum(contexts.amax(0) + kMargin)}));
}

Tensor ConditionalEnergy::angle_of(const Tensor& ranks) {
  // At the ends its slope is infinite.
  const double end = ranks.requires_grad() ? 1 - 1e-6 : 1;
  return (1 - 2 * ranks).clamp(-end, end).acos() / pi;
}

Tensor ConditionalEnergy::heads(const Tensor& contexts) const {
  auto units = at::baddbmm(layers_[0].bias, contexts, layers_[0].weight);
  for (const auto& [weight, bias] : std::span(layers_).subspan(1, shape_.hidden.size()))
    units = at::baddbmm(bias, at::silu(units), weight);
  return shape_.has_linear_part
             ? units + at::baddbmm(layers_.back().bias, contexts, layers_.back().weight)
             : units;
}

RowMixtures ConditionalEnergy::mixtures(const Tensor& heads) const {
  const auto count = shape_.outputs;
  const auto halves = heads.split_with_sizes({count, shape_.head() - count}, 2);
  std::vector<std::int64_t> sizes{1, count, count};
  sizes.insert(sizes.end(), shape_.groups.begin(), shape_.groups.end());
  const auto own = halves[1].unflatten(2, {shape_.components, -1}).split_with_sizes(sizes, 3);
  std::vector chances(own.begin() + 3, own.end());
  for (auto& logits : chances) logits = logits.log_softmax(3);
  return {.log_weights = own[0].squeeze(3).log_softmax(2).flatten(1),
          .means = (halves[0].unsqueeze(2) + own[1]).flatten(1, 2),
          .log_scales = bounded(own[2], shape_.scale_bound).flatten(1, 2),
          .log_chances = chances.empty() ? Tensor() : at::cat(chances, 3).flatten(1, 2)};
}

ConditionalEnergy::Given ConditionalEnergy::base_given(const Tensor& contexts,
                                                       const Tensor& log_shares) const {
  auto base = mixtures(heads(contexts.expand({shape_.members, -1, -1})).transpose(0, 1));
  base.log_weights = log_shares.defined()
                         ? base.log_weights + log_shares.repeat_interleave(shape_.components, 1)
                         : base.log_weights - std::log(shape_.members);
  const auto log_presence =
      shape_.groups.empty()
          ? at::zeros_like(base.means)
          : at::constant_pad_nd(base.log_chances, {0, 1}).index_select(2, gate_slots_);
  Given rows{.contexts = contexts,
             .base = base,
             .log_presence = log_presence,
             .whole = {.log_weights = (base.log_weights + log_presence.sum(2)).log_softmax(1),
                       .means = base.means,
                       .log_scales = base.log_scales}};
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

Tensor ConditionalEnergy::correction_at(const Given& rows, const Tensor& coordinates) const {
  if (shape_.outputs == 1)
    return correction_at_angles(rows, angle_of(rows.whole.ranks(coordinates)));
  const auto [mean, deviation] = rows.whole.mean_and_deviation();
  const auto standard = (coordinates - mean.unsqueeze(1)) / deviation.unsqueeze(1);
  if (!correction_) return shape_at(standard);
  const auto learnt =
      bounded(correction_->forward(shape_.sharpness * standard, rows.contexts), kBound);
  return residuals_ ? learnt + shape_at(standard) : learnt;
}

ConditionalEnergy::Given ConditionalEnergy::given(const Tensor& contexts,
                                                  const Tensor& log_shares) const {
  auto rows = base_given(contexts, log_shares);
  if (!is_tilted()) return rows;
  if (shape_.outputs == 1) {
    const auto edges = cell_edges_.type_as(contexts);
    const auto heights = (-correction_at_angles(rows, middle_angles(edges))).exp();
    const auto z = heights.mv(edges.diff());
    rows.importance_weights = heights / z.unsqueeze(1);
    rows.log_z = z.log();
    return rows;
  }
  const auto draws = rows.base.means.unsqueeze(2) +
                     rows.base.log_scales.exp().unsqueeze(2) * stratum_means_.take(draw_strata_);
  const auto heights =
      (-correction_at(rows, draws.flatten(1, 2))).exp().unflatten(1, {-1, shape_.strata});
  const auto z = (rows.whole.log_weights.exp() * heights.mean(2)).sum(1);
  rows.importance_weights = heights / z.view({-1, 1, 1});
  rows.log_z = z.log();
  return rows;
}

Tensor ConditionalEnergy::log_density(const Given& rows, const Tensor& points) const {
  auto from_base = rows.base.log_density(points);
  if (!is_tilted()) return from_base;
  const auto coordinates = points.slice(2, 0, shape_.outputs);
  return from_base - (correction_at(rows, coordinates.nan_to_num(0)) + rows.log_z.unsqueeze(1))
                         .masked_fill(coordinates.isnan().any(2), 0);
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
  if (shape_.outputs > 1)
    return rows.log_z -
           (-correction_at(rows, rows.whole.draw(kCheckingPoints, generator))).exp().mean(1).log();
  const auto edges = cell_edges_for(kCheckingPoints).to(contexts.options());
  return rows.log_z -
         (-correction_at_angles(rows, middle_angles(edges))).exp().mv(edges.diff()).log();
}

Tensor ConditionalEnergy::base_loss(const Tensor& z, const Tensor& contexts) const {
  const auto own = heads(contexts.unflatten(0, {shape_.members, -1}));
  if (!z.is_cpu() || z.scalar_type() != at::kFloat || shape_.head() > kWidestFusedHead)
    return -mixtures(own.flatten(0, 1).unsqueeze(1)).log_density(z.unsqueeze(1)).mean();
  const auto slopes = at::empty(own.sizes());
  kernel::head_slopes({.outputs = static_cast<std::size_t>(shape_.outputs),
                       .components = static_cast<std::size_t>(shape_.components),
                       .groups = shape_.groups,
                       .scale_bound = static_cast<float>(shape_.scale_bound)},
                      values_of<float>(own), values_of<float>(z.contiguous()),
                      values_of<float>(slopes));
  return (own * slopes.div_(z.size(0))).sum();
}

}  // namespace ergon
