#include "core/blocks.hpp"
#include "rows/inputs/fit.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kProbes = 1000;  // Rows times parts, that measure the slopes.
constexpr double kEdgeShare = 0.25;     // Of a range: the stretch whose slope is the edge's.
constexpr double kSpread = 0.25;  // In the targets' deviations, for a whole range past the data.
constexpr double kLeastDoubt = 0.15;     // Of a slope.
constexpr double kMeasuredAhead = 0.25;  // Of the span of training.

/// `[2, parts]`: the ends of each part's first ramp, which spans its range; NaN without any.
Tensor ramp_ends(const InputMap& map) {
  auto ends = at::full({2, map.columns.numel()}, NAN, at::kDouble);
  for (auto i = map.parts.numel() - 1; i >= 0; --i) {
    const double start = values_of(map.starts)[i];
    if (const double slope = values_of(map.slopes)[i]; slope > 0)
      ends.select(1, values_of<std::int64_t>(map.parts)[i])
          .copy_(at::tensor({start, start + 1 / slope}));
  }
  return ends;
}

/// `[P, S, D]`: the mean value that the base expects of some rows, with each of some `parts` in
/// turn at its `[P, S]` places.
Tensor responses(const Predictor& model, const Tensor& x, const Tensor& parts,
                 const Tensor& places) {
  const auto& map = model.input_map();
  const auto values = map.parts_of(x);
  const auto contexts = model.contexts(x);
  const auto cases = at::arange(places.numel());
  return in_blocks(
             cases, 16,
             [&](const Tensor& some) {
               const auto is_moved = at::arange(values.size(1)) ==
                                     parts.take(some.floor_divide(places.size(1))).view({-1, 1, 1});
               const auto features = map.features_of(
                   at::where(is_moved, places.take(some).view({-1, 1, 1}), values).flatten(0, 1));
               const auto given =
                   model.network->base_given(contexts.repeat({some.numel(), 1})
                                                 .slice_scatter(features, 1, 0, features.size(1)));
               return model.target_map->values_from(given.whole.mean_and_deviation().first)
                   .unflatten(0, {some.numel(), -1})
                   .mean(1);
             })
      .unflatten(0, places.sizes());
}

/// A line is carried on by the lesser of its slope at the edge and its slope over the rest.
void fit_slopes(Extrapolation& own, const Predictor& model, const Tensor& x, const Tensor& ends) {
  const auto count = own.parts.numel();
  const auto places = ends[0].unsqueeze(1).lerp(ends[1].unsqueeze(1),
                                                at::tensor({0.0, kEdgeShare, 1 - kEdgeShare, 1.0}));
  const auto heights = responses(
      model, x.slice(0, 0, std::clamp<std::int64_t>(kProbes / count, 2, 32)), own.parts, places);
  const auto lengths =
      at::where(model.input_map().warped.take(own.parts).unsqueeze(1) > 0, places.sinh(), places);
  const auto slope = [&](std::int64_t from, std::int64_t to) {
    return (heights.select(1, to) - heights.select(1, from)) /
           (lengths.narrow(1, to, 1) - lengths.narrow(1, from, 1)).abs();
  };
  const auto near = at::cat({slope(1, 0), slope(2, 3)});
  const auto far = at::cat({slope(3, 1), slope(0, 2)});
  const auto lesser = near.sign() * near.abs().minimum(far.abs()) * (near * far > 0);
  own.slopes.set_data(lesser.nan_to_num(0, 0, 0));
  own.doubts.set_data((kLeastDoubt * lesser.abs() + (near - lesser).abs() / 2 +
                       (far - lesser).abs() / 2 * (near * far > 0))
                          .nan_to_num(0, 0, 0));
}

}  // namespace

void fit_extrapolation(Predictor& model, const PredictorTask& task, const Tensor& x) {
  const at::NoGradGuard no_grad;
  const auto& map = model.input_map();
  const auto& arrangement = task.arrangement;
  const auto outputs = model.network->shape().outputs;
  const auto own = std::make_shared<Extrapolation>();
  const auto all_ends = ramp_ends(map);
  const auto is_clock = map.is_cell_of(arrangement.calendar(task.columns));
  own->parts.set_data((~all_ends[0].isnan() & ((map.scales > 0) | is_clock) & (outputs > 0 ? 1 : 0))
                          .nonzero()
                          .flatten());
  const auto ends = all_ends.index_select(1, own->parts);
  const auto is_input = (~is_clock.take(own->parts)).to(at::kDouble).repeat({2});
  own->edges.set_data(ends.flatten());
  own->spreads.set_data(kSpread * is_input / (ends[1] - ends[0]).repeat({2}));
  own->follows.set_data(is_input);
  if (own->parts.numel() > 0) fit_slopes(*own, model, x, ends);

  own->clock.set_data(at::tensor(arrangement.clock));
  own->forgotten.set_data(at::zeros({x.size(1)}, at::kDouble));
  own->weights.set_data(at::tensor(arrangement.weights));
  if (!arrangement.clock.empty()) {
    auto times = without_nans(arrangement.times(x));
    // A mistyped date must not make all rows up to it seem known.
    const auto some = times.index_select(0, evenly_spaced(times.numel(), 20 * kProbes));
    const auto [early, late] = std::pair(some.quantile(0.01), some.quantile(0.99));
    times = times.masked_select((times - (early + late) / 2).abs() <= 0.75 * (late - early));
    const auto span = (times.max() - times.min()).clamp_min(1e-300);
    own->horizon.set_data(at::stack({times.max(), kMeasuredAhead * span}));
  }
  own->group.set_data(
      ((map.columns == arrangement.group_input) & (map.level_counts > 0)).nonzero().flatten());
  own->drift.set_data(at::zeros({Extrapolation::kNovelties, outputs + 1}, at::kDouble));
  const auto points =
      model.target_map->encode(x.slice(0, 0, 20 * kProbes).index_select(1, model.targets), {}).y;
  own->shares.set_data(points.slice(1, outputs).nanmean(0).nan_to_num(0));
  model.extrapolation = own;
}

}  // namespace ergon
