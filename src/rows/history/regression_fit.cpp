#include "columns/transform.hpp"
#include "density/shrinkage.hpp"
#include "rows/history/context_fit.hpp"

namespace ergon {
namespace {

constexpr double kCorrelationFloor = 0.01;  // Keeps the whitening of twin sensors finite.
constexpr std::int64_t kFewestLagged = 20;
constexpr double kNarrowVariance = 0.25;  // Of lags, in spreads squared.

Tensor fit_switch_costs(const LogColumns& columns, const Tensor& before, const Tensor& slots) {
  const std::int64_t total = std::llround(scalar((columns.level_counts + 1).sum()));

  auto costs = at::full({total + 1, total}, Transform::kConstantNovelty, at::kDouble);
  for (std::int64_t g = 0; g < slots.size(1); ++g) {
    const auto switches = (before.select(1, g) + 1) * total + slots.select(1, g);
    const auto first = columns.first_slots[g].item<std::int64_t>();
    const auto counts = without_nans(switches)
                            .to(at::kLong)
                            .bincount({}, costs.numel())
                            .view_as(costs)
                            .narrow(1, first, columns.level_counts[g].item<std::int64_t>())
                            .to(at::kDouble);
    // One row's worth of the levels' plain shares.
    const auto shares = (counts.sum(0) + 0.5) / (counts.sum(0) + 0.5).sum();
    costs.narrow(1, first, counts.size(1))
        .copy_(-((counts + shares) / (counts.sum(1, true) + 1)).log());
  }
  return costs;
}

/// `residuals` are 0 where `used` is.
void fit_whitening(Regression& regression, const Tensor& residuals, const Tensor& used,
                   const Tensor& floors) {
  regression.noises = (residuals.square().sum(0) / used.sum(0).clamp_min(1)).maximum(floors).sqrt();
  const auto standard = residuals / regression.noises;
  auto correlations = standard.t().mm(standard) / used.t().mm(used).clamp_min(kFewestLagged);
  correlations.fill_diagonal_(1);
  // The symmetric root keeps each whitened residual close to its own column.
  const auto [values, vectors] =
      at::linalg_eigh(shrunk(correlations, correlation_shrinkage(standard)));
  const auto roots = (values.relu() + kCorrelationFloor).sqrt();
  regression.whitening = (vectors / roots).mm(vectors.t()) / regression.noises.unsqueeze(1);
  regression.log_determinant = -roots.log().sum() - regression.noises.log().sum();
}

/// A ridge regression on centred lags. Those of a counter or a smooth number hardly vary in some
/// directions, and a fault takes them far along those. A slope there that is only noise would then
/// throw off a healthy number, so it must pass Schwarz's criterion.
Tensor lag_slopes(const Tensor& lags, const Tensor& targets, double penalty) {
  const auto rows = static_cast<double>(lags.size(0));
  const auto [values, directions] = at::linalg_eigh(lags.t().mm(lags));
  const auto squares = values.relu().unsqueeze(1);
  const auto products = directions.t().mm(lags.t().mm(targets));
  const auto is_kept = (squares > kNarrowVariance * rows) |
                       (products.square() > std::log(rows) * squares * targets.square().mean(0));
  return directions.mm(is_kept * products / (squares + penalty));
}

}  // namespace

Regression fit_regression(const LogContext& past, const LogRows& rows, const Tensor& floors) {
  const auto count = past.numbers();
  const auto& cells = rows.cells;
  const Memory memory(rows.memories, count);
  const auto offsets = cells.slice(1, 0, count) - past.filter.offsets(memory, cells) - memory.level;
  const auto age = memory.last_age.maximum(memory.earlier_age);
  const auto is_known = (offsets.abs() <= LevelFilter::kWild) & (age < Memory::kNeverSeen);
  // A number that is read less often than the others makes do with older values.
  const auto is_lagged = is_known & (age == 0);
  const auto used =
      at::where(is_lagged.sum(0) >= kFewestLagged, is_lagged, is_known).to(at::kDouble);

  Regression regression;
  regression.spreads = mean_square(offsets.masked_fill(~is_known, NAN)).maximum(floors).sqrt();
  regression.switch_costs = fit_switch_costs(past.columns, memory.slots, cells.slice(1, count));
  const auto features = regression.features(memory, cells);
  const auto weights = used / past.widths(rows);
  const auto targets = offsets.nan_to_num(0) * weights;

  // Each number's own lags and the levels come first, and are hardly shrunk.
  auto& coefficients = regression.coefficients = at::zeros({features.size(1), count}, at::kDouble);
  for (std::int64_t i = 0; i < count; ++i) {
    const auto own = at::cat({at::tensor({i, count + i}), at::arange(2 * count, features.size(1))});
    coefficients.select(1, i).index_copy_(
        0, own,
        ridge(features.index_select(1, own) * weights.narrow(1, i, 1), targets.narrow(1, i, 1),
              0.01)
            .flatten());
  }
  const auto remainders = [&] { return targets - regression.predict(features) * weights; };
  // The other numbers' lags are shrunk more, the more of them there are.
  const auto lags = features.slice(1, 0, 2 * count)
                        .clamp(-Regression::kLargestContext, Regression::kLargestContext);
  // Where widths differ, a slope for the residuals over those would be too steep in the calmest
  // rows.
  const auto others = lag_slopes(lags - lags.mean(0), remainders(), static_cast<double>(count)) *
                      past.widths(rows).amin(0);
  coefficients.slice(0, 0, 2 * count) += others;
  coefficients[-1] -= lags.mean(0).matmul(others);
  fit_whitening(regression, remainders(), used, floors);
  return regression;
}

}  // namespace ergon
