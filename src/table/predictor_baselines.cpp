#include "table/predictor_fit.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kMostRows = 5000;
constexpr double kMostWork = 2e9;  // Multiplications, for a logistic regression.

/// With a unit penalty on each weight but the last, which is the intercept.
Tensor penalties(const Tensor& features) {
  return at::ones({features.size(1), 1}, at::kDouble)
      .index_fill_(0, at::tensor({features.size(1) - 1}), 1e-6);
}

Tensor ridge(const Tensor& features, const Tensor& y) {
  return at::linalg_solve(features.t().mm(features) + penalties(features).flatten().diag(),
                          features.t().mm(y.unsqueeze(1)));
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

Forecast linear_forecast(const Predictor& model, const DealtRows& rows, bool uses_inputs) {
  const auto& map = model.input_map;
  const auto count = rows.validation().size(0);
  const auto x = rows.x.slice(0, 0, count + kMostRows);
  const auto features = at::constant_pad_nd(
      uses_inputs ? map.contexts(x).index_select(1, map.is_linear.nonzero().flatten())
                  : x.slice(1, 0, 0),
      {0, 1}, 1);
  const auto places = at::arange(x.size(0));
  std::vector<Tensor> estimates;
  std::vector probabilities{at::empty({count, 0}, at::kDouble)};
  for (const auto j : values_of<std::int64_t>(model.targets)) {
    const auto y = x.select(1, j);
    const auto levels = std::ssize(model.levels[j]);
    std::vector<Tensor> halves;
    for (const auto& [first, end] : {std::pair(0L, count / 2), std::pair(count / 2, count)}) {
      const auto learnt = ((places < first) | (places >= end)) & ~y.isnan();
      const auto own = features.index({learnt});
      halves.push_back(features.slice(0, first, end)
                           .mm(levels > 0 ? logistic(own, y.index({learnt}), levels)
                                          : ridge(own, y.index({learnt}))));
    }
    const auto sums = at::cat(halves);
    if (levels > 0) probabilities.push_back(sums.softmax(1));
    estimates.push_back(levels > 0 ? sums.argmax(1).to(at::kDouble) : sums.flatten());
  }
  const auto stacked = at::stack(estimates, 1);
  return {.estimates = stacked,
          .quantiles = stacked.unsqueeze(2).slice(2, 0, 0),
          .probabilities = at::cat(probabilities, 1)};
}

}  // namespace ergon
