// What makes a predictor's row unlike those of training.

#include "columns/input_map.hpp"
#include "scoring/stand_ins.hpp"

namespace ergon {
namespace {

constexpr double kMargin = 0.05;              // Of a range, past which a row is outside.
constexpr std::int64_t kMostCentroids = 128;  // Each new row is measured against all.
constexpr std::int64_t kClusteredRows = 4000;
constexpr double kFlagged = 0.005;  // The share of ordinary rows that each reason may flag.
constexpr double kReachFactor = 1.25;
constexpr double kLeastReach = 0.25;  // Squared deviations. Less is only the gap between centroids.

/// `[4, parts]`: the lowest and the highest value, and how far past each a new one may fall. The
/// fewer the rows, the further that is.
Tensor ranges_of(const Tensor& values) {
  auto ranges = at::full({4, values.size(1)}, NAN, at::kDouble);
  for (std::int64_t part = 0; part < values.size(1); ++part) {
    const auto sorted = to_vector(std::get<0>(without_nans(values.select(1, part)).sort()));
    if (sorted.empty() || sorted.front() == sorted.back()) continue;
    const double margin = kMargin * (sorted.back() - sorted.front());
    const auto tail = std::min<std::size_t>(3, sorted.size() - 1);
    ranges.select(1, part).copy_(
        at::tensor({sorted.front(), sorted.back(), std::max(margin, sorted[tail] - sorted.front()),
                    std::max(margin, sorted.back() - sorted[sorted.size() - 1 - tail])}));
  }
  return ranges;
}

/// Among many numbers some are always a little past their range. Half of the rows show how far, by
/// the ranges of the other half, which are passed twice as often as those of all.
double margin_factor(const Tensor& values, const Tensor& counts) {
  const auto half = values.size(0) / 2;
  const auto ranges = ranges_of(values.slice(0, 0, half));
  const auto rest = values.slice(0, half);
  const auto past = ((ranges[0] - rest) / ranges[2]).maximum((rest - ranges[1]) / ranges[3]);
  return std::max(1.0, scalar((past.nan_to_num(0) * counts).amax(1).quantile(1 - 2 * kFlagged)));
}

void fit_ranges(InputMap& map, const Tensor& values, const GivenCells& given) {
  const auto ranges = ranges_of(values);
  const auto is_measured = map.scales > 0;
  // Later rows are expected for as long again as training spans.
  const auto is_clock = map.is_cell_of(given.calendar) & (map.level_counts == 0);
  const auto margins = at::where(is_clock, ranges[1] - ranges[0],
                                 ranges.slice(0, 2) * margin_factor(values, is_measured));
  const auto is_free = ~(is_measured | is_clock) | ranges[0].isnan();
  map.lows = (ranges[0] - margins[0]).masked_fill(is_free, -HUGE_VAL);
  map.highs = (ranges[1] + margins[1]).masked_fill(is_free, HUGE_VAL);
}

/// A level that was too rare to learn is as a new one. So those say how often a column has any.
void allow_new_levels(InputMap& map, const Tensor& values, const GivenCells& given) {
  const auto is_new = values.isnan() & ~given.x.index_select(1, map.columns).isnan();
  const auto [rates, parts] = (is_new & (map.level_counts > 0)).mean(0, false, at::kDouble).sort();
  map.highs.index_fill_(0, parts.masked_select(rates.cumsum(0) > kFlagged), NAN);
  map.highs.masked_fill_((map.columns == given.group) & (map.level_counts > 0), NAN);
}

/// No two rows that are `apart` are of one group, whose mean would give away what they share.
void fit_centroids(InputMap& map, const Tensor& values, const Tensor& apart) {
  const auto half = (values.size(0) + 1) / 2;
  const auto some = apart.slice(0, 0, half);
  const auto scaled = some * map.scales;
  const auto filled = at::where(scaled.isnan(), scaled.nanmean(0).nan_to_num(0), scaled);
  map.centroids =
      group_means(filled, filled, std::max(kFewestRowsInMean, some.size(0) / kMostCentroids));
  // Where inputs take few values, their ranges say all that there is to say.
  if (map.centroids.size(0) == 0) map.centroids = filled.mean(0, /*keepdim=*/true);
  // Training hides most of a row too seldom to learn from what is left.
  map.most_missing = values.isnan().sum(1).max().clamp_min(values.size(1) / 2).view({1});
  // The other half of the rows shows how far new ones fall.
  const auto distances = map.distances(values.slice(0, half)).amin(1);
  map.reach = (kReachFactor * distances.quantile(1 - kFlagged)).clamp_min(kLeastReach).view({1});
}

}  // namespace

void fit_outside(InputMap& map, const GivenCells& given) {
  const auto values = map.parts_of(given.x);
  fit_ranges(map, values, given);
  allow_new_levels(map, values, given);
  fit_centroids(map, values.slice(0, 0, 2 * kClusteredRows),
                given.are_groups ? map.parts_of(given.independent) : values);
}

}  // namespace ergon
