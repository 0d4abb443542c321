#include "optimise/ridge.hpp"
#include "rows/inputs/fit.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kMostRows = 6000;
constexpr double kMostWork = 2e9;  // Multiplications, for a logistic regression.

/// Numbers with no warp, standardised; and the indicators of levels and of missing cells.
Tensor plain_features(const InputMap& map, const Tensor& x) {
  const auto parts = map.parts_of(x);
  auto numbers = at::where(map.warped > 0, parts.sinh(), parts)
                     .index_select(1, (map.level_counts == 0).nonzero().flatten());
  numbers = numbers - numbers.nanmean(0);
  return at::cat({(numbers / numbers.square().nanmean(0).sqrt()).nan_to_num(0, 0, 0),
                  map.features_of(parts).index_select(1, (map.slopes == 0).nonzero().flatten())},
                 1);
}

/// With a unit penalty on each weight but the last, which is the intercept.
Tensor penalties(const Tensor& features) {
  return at::ones({features.size(1), 1}, at::kDouble)
      .index_fill_(0, at::tensor({features.size(1) - 1}), 1e-6);
}

/// Accelerated steps under Böhning's bound on the curvature.
Tensor logistic(const Tensor& features, const Tensor& y, std::int64_t levels) {
  const auto truth = (y.unsqueeze(1) == at::arange(levels)).to(at::kDouble);
  const auto penalty = penalties(features);
  const auto inverse = (features.t().mm(features) / 2 + penalty.flatten().diag()).inverse();
  const auto steps = std::llround(
      std::clamp(kMostWork / static_cast<double>(features.numel() * levels), 10.0, 100.0));
  auto weights = at::zeros({features.size(1), levels}, at::kDouble);
  weights[-1] = (truth.sum(0) + 0.5).log();
  if (features.size(1) == 1) return weights;
  auto ahead = weights;
  for (std::int64_t step = 0; step < steps; ++step) {
    const auto next = ahead - inverse.mm(features.t().mm(features.mm(ahead).softmax(1) - truth) +
                                         penalty * ahead);
    ahead = next + (next - weights) * step / (step + 3);
    weights = next;
  }
  return weights;
}

}  // namespace

Forecast linear_forecast(const Predictor& model, const Tensor& learnt, const Tensor& judged,
                         bool uses_inputs) {
  const auto count = judged.size(0);
  const auto x =
      at::cat({judged, learnt.index_select(0, evenly_spaced(learnt.size(0), kMostRows))});
  const auto features = at::constant_pad_nd(
      uses_inputs ? plain_features(model.input_map(), x) : x.slice(1, 0, 0), {0, 1}, 1);
  std::vector<Tensor> estimates;
  std::vector probabilities{at::empty({count, 0}, at::kDouble)};
  for (const auto j : values_of<std::int64_t>(model.targets)) {
    const auto levels = std::ssize(model.levels[j]);
    const auto is_learnt = (at::arange(x.size(0)) >= count) & ~x.select(1, j).isnan();
    const auto own = features.index({is_learnt});
    const auto y = x.select(1, j).index({is_learnt});
    const auto sums = features.slice(0, 0, count)
                          .mm(levels > 0 ? logistic(own, y, levels)
                                         : ridge(own, y.unsqueeze(1), penalties(own).flatten()));
    if (levels > 0) probabilities.push_back(sums.softmax(1));
    estimates.push_back(levels > 0 ? sums.argmax(1).to(at::kDouble) : sums.flatten());
  }
  const auto stacked = at::stack(estimates, 1);
  return {.estimates = stacked,
          .quantiles = stacked.unsqueeze(2).slice(2, 0, 0),
          .probabilities = at::cat(probabilities, 1)};
}

}  // namespace ergon
