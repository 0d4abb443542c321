#include "rows/history/periods.hpp"

#include "rows/history/running.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kFewestPeriods = 6;
constexpr std::int64_t kShortest = 3;  // In steps.
constexpr double kFaint = 0.25;        // A correlation.
constexpr double kAsHigh = 0.8;        // A multiple of the period may be a little higher by chance.
constexpr double kLasting = 0.7;       // The share of the correlation that many periods must keep.

/// `[numbers, lags]`, of the longest stretch on an even grid of times.
Tensor autocorrelations(const OrderedLog& log, const Tensor& values) {
  const auto stretches = at::tensor(log.stretches);
  const auto own =
      (stretches == stretches.bincount().argmax()) & (log.ticks.is_skipped.flatten() == 0);
  const auto times = log.ticks.x.select(1, 0).masked_select(own);
  const auto places = ((times - times[0]) / log.mean_step).round().to(at::kLong);
  const auto length = places.max().item<std::int64_t>() + 1;
  const auto even =
      values.new_full({length, values.size(1)}, NAN).index_put_({places}, values.index({own}));
  const auto centred = (even - running_means(even, 1 + length / kFewestPeriods)).nan_to_num(0).t();
  const auto sums = at::fft_irfft(at::fft_rfft(centred, 2 * length).abs().square());
  const auto means = sums.slice(1, 0, length) / (length - at::arange(length));
  return (means / means.slice(1, 0, 1)).nan_to_num(0);
}

}  // namespace

std::vector<double> clock_periods(const OrderedLog& log) {
  // A number in this range is all but surely seconds since 1970.
  const auto [first, last] = log.ticks.x.select(1, 0).aminmax();
  if (!log.interval.is_in_seconds && (scalar(first) < 1e9 || scalar(last) > 4e9)) return {};
  return {3600, 86400, SamplingInterval::kWeek, 365.2425 * 86400};
}

std::optional<double> find_period(const OrderedLog& log, const Tensor& values) {
  const auto all = autocorrelations(log, values);
  const auto length = all.size(1);
  if (length / kFewestPeriods <= kShortest) return std::nullopt;
  const auto near = all.slice(1, 0, length / kFewestPeriods + 1);
  // A period's correlation is high, and has been far lower at a shorter lag.
  const auto heights = near.minimum(near - std::get<0>(near.cummin(1)));
  heights.slice(1, 0, kShortest).zero_();
  const auto column = heights.amax(1).argmax().item<std::int64_t>();
  const double highest = scalar(heights[column].max());
  if (highest < kFaint) return std::nullopt;

  const auto own = all[column];
  const auto peak_near = [&](std::int64_t lag, std::int64_t reach) {
    return lag - reach + own.slice(0, lag - reach, lag + reach + 1).argmax().item<std::int64_t>();
  };
  auto lag = (heights[column] > kAsHigh * highest).to(at::kInt).argmax().item<std::int64_t>();
  const auto reach = 1 + lag / 8;
  const double first = scalar(own[lag = peak_near(lag, reach)]);
  // A far multiple gives it more exactly.
  double periods = 1;
  for (; 4 * lag <= length; periods *= 2) lag = peak_near(2 * lag, reach);
  if (scalar(own[lag]) < kLasting * first) return std::nullopt;
  const double steps = static_cast<double>(lag) / periods;
  return log.mean_step *
         (std::abs(steps - std::round(steps)) <= 1 / periods ? std::round(steps) : steps);
}

}  // namespace ergon
