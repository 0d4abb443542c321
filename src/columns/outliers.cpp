#include "columns/outliers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/limits.hpp"

namespace ergon {
namespace {

constexpr std::size_t kMostFarLevels = 5;  // On each side. More of them are a tail or a cluster.
constexpr double kFarShare = 0.2;          // Likewise.
constexpr double kOutlierShare = 0.01;     // Any commoner, and far values may be real.

/// In widths of the range of all other values. Even a heavy tail seldom has such a gap.
constexpr double kGap = 20;

/// Beyond these, a value is far from the column's others.
std::pair<double, double> fences(const Tensor& column) {
  auto values =
      to_vector(without_nans(column.slice(0, 0, std::nullopt, 1 + column.size(0) / kProfiledRows)));
  if (values.empty()) return {-INFINITY, INFINITY};
  std::ranges::sort(values);
  const auto tail = static_cast<std::size_t>(kFarShare * static_cast<double>(values.size()));
  const double core_low = values[tail];
  const double core_high = values[values.size() - 1 - tail];
  values.erase(std::ranges::unique(values).begin(), values.end());

  // From a core, take in values on both sides until only far ones are left.
  const auto index = [&](double value) {
    return static_cast<std::size_t>(std::ranges::lower_bound(values, value) - values.begin());
  };
  const std::size_t last = values.size() - 1;
  std::size_t low = std::min(index(core_low), kMostFarLevels);
  std::size_t high = std::max(index(core_high), last - std::min(last, kMostFarLevels));
  while (low > 0 || high < last) {
    const double below = low > 0 ? values[low] - values[low - 1] : INFINITY;
    const double above = high < last ? values[high + 1] - values[high] : INFINITY;
    if (low < high && std::min(below, above) > kGap * (values[high] - values[low])) break;
    below < above ? --low : ++high;
  }
  const double reach = low < high ? kGap * (values[high] - values[low]) : INFINITY;
  return {values[low] - reach, values[high] + reach};
}

}  // namespace

Tensor without_outliers(const Tensor& x, const std::vector<ColumnRange>& ranges,
                        const std::vector<std::string>& names, Notices& notices) {
  auto tamed = x;
  for (std::int64_t j = 0; j < x.size(1); ++j) {
    if (ranges[j].count == 0) continue;
    const auto column = x.select(1, j);
    const auto [low, high] = fences(column);
    if (ranges[j].lowest >= low && ranges[j].highest <= high) continue;
    const auto is_far = (column < low) | (column > high);
    const auto far = column.masked_select(is_far);
    if (far.numel() == 0) continue;
    const auto found =
        fmt::format("Column {:?} has {} value{} far from all others, such as {}.", names[j],
                    far.numel(), far.numel() == 1 ? "" : "s", scalar(far[0]));
    if (static_cast<double>(far.numel()) >
        std::max(2.0, kOutlierShare * static_cast<double>(x.size(0)))) {
      notices.emplace_back(
          "far_values_modelled",
          fmt::format("{} They are modelled. If they mean \"no reading\", pass `missing = {}`.",
                      found, scalar(far[0])));
      continue;
    }
    notices.emplace_back(
        "far_values_hidden",
        found + " Training takes such a value as missing, so it stays an anomaly.");
    if (tamed.is_same(x)) tamed = x.clone();
    tamed.select(1, j).masked_fill_(is_far, NAN);
  }
  return tamed;
}

}  // namespace ergon
