#include "density/autoregressive/networks.hpp"

#include <numbers>

#include "export/tracer.hpp"

namespace ergon {
namespace {

constexpr auto kUnits = static_cast<std::int64_t>(kernel::kUnits);
constexpr auto kComponents = static_cast<std::int64_t>(kernel::kComponents);
constexpr double kImpossible = -80;  // As a logit.
constexpr double kNoMass = -1e30;

/// `[N, C]`: how many of each coordinate's `knots` are at or under its values.
Tensor passed(const Tensor& knots, const Tensor& values) {
  return at::searchsorted(knots.contiguous(), values.detach().t().contiguous(), /*out_int32=*/false,
                          /*right=*/true)
      .t();
}

/// `[N, C]` entries of each coordinate's row of `table`.
Tensor entries(const Tensor& table, const Tensor& places) {
  return table.gather(1, places.t()).t();
}

Tensor normal_term(const Tensor& standard) {
  return (standard.square() + std::log(2 * std::numbers::pi)) / -2;
}

Tensor share_below(const Tensor& normals) { return (-normals / std::numbers::sqrt2).erfc() / 2; }

/// `[N, variables]` draws from `[N, variables, outputs]` logits.
Tensor choose(const Tensor& logits, const Tensor& shares) {
  const auto sums = logits.exp().cumsum(2);
  return (shares.unsqueeze(2) * sums.slice(2, -1) > sums).sum(2);
}

/// A value's for the first half of the Gaussians, and a score's for the rest.
Tensor for_components(const Tensor& pairs) {
  return pairs.unsqueeze(3).expand({-1, -1, 2, kComponents / 2}).flatten(2);
}

/// `[variables, count, units]`, from where `start` says in each network. Where it says nothing,
/// they are the last row of `weights`, which is zeros.
Tensor rows_of_each(
    const Tensor& weights, std::span<const kernel::Variable> variables, std::size_t count,
    const std::function<std::optional<std::size_t>(const kernel::Variable&)>& start) {
  std::vector<std::int64_t> places;
  for (const auto& variable : variables) {
    const auto first = start(variable);
    for (std::size_t i = 0; i < count; ++i)
      places.push_back(first ? static_cast<std::int64_t>(variable.first_row + *first + i)
                             : weights.size(0) - 1);
  }
  return weights.index_select(0, at::tensor(places).to(weights.device()))
      .view({std::ssize(variables), -1, kUnits});
}

}  // namespace

AutoregressiveNetworks::AutoregressiveNetworks(AutoregressionParameters parameters, Layout layout)
    : own_(std::move(parameters)), layout_(std::move(layout)) {
  const auto chain = own_.chain(layout_);
  const auto positions = own_.order.cpu().argsort();
  std::vector<kernel::Variable> variables;
  for (const auto position : values_of<std::int64_t>(positions))
    variables.push_back(chain[position]);
  positions_ = at::cat({positions.slice(0, 0, layout_.continuous),
                        positions.take(layout_.continuous + layout_.owners())})
                   .to(own_.weights.device());
  pad_weights(variables);
  tabulate(variables);
}

void AutoregressiveNetworks::pad_weights(const std::vector<kernel::Variable>& variables) {
  const auto weights = at::constant_pad_nd(own_.weights.view({-1, kUnits}), {0, 0, 0, 1});
  const auto rows_at = std::bind_front(rows_of_each, weights, std::span(variables));
  std::vector<Tensor> feature_weights{weights.new_empty({0, std::ssize(variables) * kUnits})};
  for (std::int64_t id = 0; const auto& read : variables) {
    const auto weights_for = [&](std::size_t count, bool are_marks) {
      return rows_at(count,
                     [&](const kernel::Variable& reader) -> std::optional<std::size_t> {
                       if (reader.first_row <= read.first_row) return std::nullopt;
                       return are_marks ? reader.features + read.marks : read.features;
                     })
          .transpose(0, 1);
    };
    if (read.is_number())
      feature_weights.push_back(weights_for(kernel::kFeatures, false).flatten(1));
    if (read.own_marks() > 0) {
      const auto all = weights_for(read.own_marks(), true);
      const auto readers = (all != 0).any(0).any(1).nonzero().flatten();
      if (readers.numel() > 0)
        marks_.push_back(
            {.variable = id, .readers = readers, .weights = all.index_select(1, readers)});
    }
    ++id;
  }
  const auto layer_at = [&](const auto& start) {
    const auto rows = rows_at(kUnits + 1, start);
    return Layer{.weight = rows.slice(1, 0, -1).contiguous(),
                 .bias = rows.slice(1, -1).contiguous()};
  };
  first_ = {.weight = at::cat(feature_weights), .bias = rows_at(1, [](const kernel::Variable& own) {
                                                          return own.hidden_row() - 1;
                                                        }).flatten()};
  hidden_ = layer_at(std::mem_fn(&kernel::Variable::hidden_row));

  std::vector<std::int64_t> ends;
  ends.reserve(variables.size());
  for (const auto& own : variables) ends.push_back(static_cast<std::int64_t>(own.outputs()));
  const auto outputs = std::ranges::max(ends);
  const auto block = [&](std::size_t i) {
    return layer_at([&](const kernel::Variable& own) {
      return i < own.blocks() ? std::optional(own.output_row(i)) : std::nullopt;
    });
  };
  const auto joined = [&](const Tensor& first, const Tensor& second) {
    return at::cat({first, second}, 2).slice(2, 0, outputs).contiguous();
  };
  last_ = {.weight = joined(block(0).weight, block(1).weight),
           .bias = joined(block(0).bias, block(1).bias)};
  padding_ =
      (kImpossible * (at::arange(outputs) >= at::tensor(ends).unsqueeze(1))).to(weights.options());
}

void AutoregressiveNetworks::tabulate(const std::vector<kernel::Variable>& variables) {
  const auto device = own_.weights.device();
  const auto count = layout_.continuous;
  const auto sizes = at::tensor(layout_.groups);
  const auto firsts = sizes.cumsum(0) - sizes;
  first_places_ = (count + firsts).to(device);
  levels_ = (1 + at::arange(layout_.indicators()) - firsts.take(layout_.owners())).to(device);
  if (count == 0) return;
  own_slopes_ = own_.regressions.diagonal(0, 0, 2).t().contiguous();
  knot_slopes_ = own_.scores.diff() / own_.knots.diff();
  const auto intervals = at::arange(own_.edges.size(1) + 1, at::dtype(at::kLong).device(device));
  interval_marks_ = intervals.remainder(2) * (intervals + 1).floor_divide(2);
  std::vector<std::int64_t> masses;
  for (const auto& own : std::span(variables).first(count))
    masses.push_back(static_cast<std::int64_t>(own.masses()));
  const auto has_mass =
      (interval_marks_ > 0) & (interval_marks_ <= at::tensor(masses).to(device).unsqueeze(1));
  log_heights_ =
      at::where(has_mass, -at::constant_pad_nd(own_.edges.diff(), {1, 1}).log(), kNoMass);
}

AutoregressiveNetworks::Encoded AutoregressiveNetworks::encode(const Tensor& rows) const {
  const auto indicators = (layout_.indicators_of(rows) > 0.5).type_as(rows);
  const auto levels = layout_.has_levels()
                          ? layout_.totals(indicators * levels_)
                                .minimum(at::tensor(layout_.groups).to(rows.options()))
                                .to(at::kLong)
                          : Tensor();
  if (layout_.continuous == 0) return {.marks = levels};
  const auto values = layout_.coordinates_of(rows).nan_to_num(0);
  const auto is_noise = levels.defined()
                            ? (levels.index_select(1, own_.heaps.relu()) > 0) & (own_.heaps >= 0)
                            : at::zeros_like(values, at::kBool);
  const auto segments = passed(own_.knots.slice(1, 1, -1), values);
  const auto slopes = entries(knot_slopes_, segments);
  const auto scores =
      own_.scores.take(segments) + slopes * (values - entries(own_.knots, segments));
  const auto numbers = at::stack({values, scores}, 2).masked_fill(is_noise.unsqueeze(2), 0);
  const auto residuals_of = [&](std::int64_t family) {
    const auto lines = own_.regressions.select(1, family);
    return at::addmm(lines.select(1, -1), at::cat({numbers.select(2, family), indicators}, 1),
                     lines.slice(1, 0, -1).t());
  };
  const auto residuals = at::stack({residuals_of(0), residuals_of(1)}, 2);
  const auto ramps = scores.unsqueeze(2) / kernel::kRampSpacing -
                     (at::arange(kernel::kRamps, rows.options()) - (kernel::kRamps - 1) / 2.0);
  const auto intervals = passed(own_.edges, values).masked_fill(is_noise, 0);
  const auto cells = interval_marks_.take(intervals);
  return {.marks = levels.defined() ? at::cat({cells, levels}, 1) : cells,
          .features = at::cat({at::cat({numbers, residuals}, 2)
                                   .clamp(-kernel::kLargestFeature, kernel::kLargestFeature),
                               ramps.clamp(-1, 1) / 2},
                              2)
                          .masked_fill(is_noise.unsqueeze(2), 0),
          .is_noise = is_noise,
          .numbers = numbers,
          .residuals = residuals,
          .log_slopes = own_slopes_.log() + at::stack({0 * slopes, slopes.log()}, 2),
          .intervals = intervals};
}

AutoregressiveNetworks::Heads AutoregressiveNetworks::heads(const Encoded& rows) const {
  const auto count = rows.marks.size(0);
  auto sums =
      (layout_.continuous > 0 ? at::addmm(first_.bias, rows.features.flatten(1), first_.weight)
                              : first_.bias.expand({count, -1}))
          .unflatten(1, {-1, kUnits});
  for (const auto& [variable, readers, weights] : marks_)
    sums = sums.index_add(
        1, readers,
        weights.index_select(0, rows.marks.select(1, variable).clamp_max(weights.size(0) - 1)));
  auto units = at::silu(sums).transpose(0, 1);
  units = units + at::silu(at::baddbmm(hidden_.bias, units, hidden_.weight));
  const auto outputs = at::baddbmm(last_.bias, units, last_.weight).transpose(0, 1);
  const auto bounded = outputs.clamp(-kernel::kLargestOutput, kernel::kLargestOutput) + padding_;
  const auto numbers = bounded.slice(1, 0, layout_.continuous);
  return {.means = outputs.slice(1, 0, layout_.continuous).slice(2, 0, kComponents),
          .log_precisions =
              numbers.slice(2, kComponents, 2 * kComponents).clamp_min(kernel::kLeastLogPrecision),
          .number_logits = numbers.slice(2, 2 * kComponents),
          .level_logits = bounded.slice(1, layout_.continuous)};
}

Tensor AutoregressiveNetworks::number_terms(const Tensor& values, const Encoded& rows,
                                            const Heads& heads) const {
  const auto& logits = heads.number_logits;
  const auto gaussians =
      logits.slice(2, 0, kComponents) + heads.log_precisions + for_components(rows.log_slopes) +
      normal_term((for_components(rows.residuals) - heads.means) * heads.log_precisions.exp());
  const auto places = (rows.marks.slice(1, 0, layout_.continuous) + (kComponents - 1))
                          .clamp_max(logits.size(2) - 1);
  const auto mass =
      logits.gather(2, places.unsqueeze(2)) + entries(log_heights_, rows.intervals).unsqueeze(2);
  const auto deviations = own_.noises.select(1, 1);
  return at::where(rows.is_noise,
                   normal_term((values - own_.noises.select(1, 0)) / deviations) - deviations.log(),
                   at::cat({gaussians, mass}, 2).logsumexp(2) - logits.exp().sum(2).log());
}

Tensor AutoregressiveNetworks::log_density(const Tensor& rows) const {
  const auto encoded = encode(rows);
  const auto all = heads(encoded);
  auto total = 0 * rows.sum(1);
  if (layout_.continuous > 0)
    total = total + number_terms(layout_.coordinates_of(rows), encoded, all).sum(1);
  if (!layout_.has_levels()) return total;
  const auto levels = encoded.marks.slice(1, layout_.continuous).unsqueeze(2);
  return total +
         (all.level_logits.gather(2, levels).squeeze(2) - all.level_logits.exp().sum(2).log())
             .sum(1);
}

Tensor AutoregressiveNetworks::draw_numbers(const Encoded& rows, const Heads& heads,
                                            const Tensor& shares, const Tensor& normals) const {
  const auto chosen = choose(heads.number_logits, shares);
  const auto of_chosen = [&](const Tensor& values) {
    return values.gather(2, chosen.clamp_max(kComponents - 1).unsqueeze(2)).squeeze(2);
  };
  const auto residuals =
      of_chosen(heads.means) + normals * (-of_chosen(heads.log_precisions)).exp();
  const auto numbers = rows.numbers + (residuals.unsqueeze(2) - rows.residuals) / own_slopes_;
  const auto scores = numbers.select(2, 1);
  const auto segments = passed(own_.scores.slice(0, 1, -1), scores);
  const auto by_score = entries(own_.knots, segments) +
                        (scores - own_.scores.take(segments)) / entries(knot_slopes_, segments);
  const auto start = 2 * (chosen - kComponents).relu();
  const auto in_cell =
      at::lerp(entries(own_.edges, start), entries(own_.edges, start + 1), share_below(normals));
  return at::where(rows.is_noise, own_.noises.select(1, 0) + own_.noises.select(1, 1) * normals,
                   at::where(chosen >= kComponents, in_cell,
                             at::where(chosen >= kComponents / 2, by_score, numbers.select(2, 0))));
}

Tensor AutoregressiveNetworks::place(const Tensor& normals) const {
  const auto shares = share_below(normals.slice(1, 0, layout_.width()));
  // Each step draws every variable, and keeps the one whose turn it is.
  const auto step = [&](const Tensor& rows, const Tensor& position) {
    const auto encoded = encode(rows);
    const auto all = heads(encoded);
    std::vector<Tensor> drawn;
    if (layout_.continuous > 0)
      drawn.push_back(draw_numbers(encoded, all, layout_.coordinates_of(shares),
                                   normals.narrow(1, layout_.width(), layout_.continuous)));
    if (layout_.has_levels())
      drawn.push_back((choose(all.level_logits, shares.index_select(1, first_places_))
                           .index_select(1, layout_.owners().to(rows.device())) == levels_)
                          .type_as(rows));
    return at::where(positions_ == position, at::cat(drawn, 1), rows);
  };
  return traced::repeat(own_.order.numel(), 0 * shares, step);
}

}  // namespace ergon
