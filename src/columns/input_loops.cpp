#include "columns/input_loops.hpp"

#include <numeric>

#include "kernels/elementary.hpp"
#include "kernels/ramps.hpp"

namespace ergon {
namespace {

/// A table of the map. It may be from a file, so its size is checked.
template <class Value = double>
std::span<const Value> entries(const Tensor& table, std::int64_t count) {
  TORCH_CHECK(table.numel() == count);
  return values_of<Value>(table);
}

/// As LibTorch's, which has the divisor's sign.
double wrapped(double value, double period) {
  const double rest = std::fmod(value, period);
  return rest < 0 ? rest + period : rest;
}

}  // namespace

Tensor parts_by_loop(const InputMap& map, const Tensor& x) {
  const auto by_column = x.t().contiguous();
  const auto count = map.columns.numel();
  const auto parts = x.new_empty({count, x.size(0)});
  const auto is_learnt = to_vector(map.is_learnt);
  for (std::int64_t p = 0; p < count; ++p) {
    const auto own = [&](const Tensor& table) { return entries(table, count)[p]; };
    const auto index = [&](const Tensor& table) { return entries<std::int64_t>(table, count)[p]; };
    const auto cells = values_of(by_column[index(map.columns)]);
    const auto others = values_of(by_column[index(map.others)]);
    const auto values = values_of(parts[p]);
    const auto change = [&](const auto& how) {
      std::ranges::transform(values, values.begin(), how);
    };
    const double shift = own(map.shifts);
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = cells[i] - (others.data() == cells.data() ? shift : others[i]);
    if (const double period = own(map.periods); period > 0)
      change([=](double value) { return wrapped(value, std::max(period, 1.0)); });
    if (const double divisor = own(map.divisors); divisor > 0)
      change([=](double value) { return std::floor(value / std::max(divisor, 1.0)); });
    if (const double levels = own(map.level_counts); levels > 0)
      change([&, first = index(map.first_levels)](double value) {
        const auto level = value > 0 && value < levels ? static_cast<std::int64_t>(value) : 0;
        return static_cast<double>(level) == value && is_learnt.at(first + level) != 0 ? value
                                                                                       : NAN;
      });
    change([centre = own(map.centres), width = own(map.widths)](double value) {
      return (value - centre) / width;
    });
    if (own(map.warped) > 0) kernel::apply(kernel::Elementary::asinh, values, values.data());
  }
  return parts.t().contiguous();
}

Tensor features_by_loop(const InputMap& map, const Tensor& values) {
  const auto count = map.parts.numel();
  const auto parts = entries<std::int64_t>(map.parts, count);
  const auto starts = entries(map.starts, count);
  const auto slopes = entries(map.slopes, count);
  const auto heights = entries(map.heights, count);
  const auto means = entries(map.means, count);
  const auto blanks = entries(map.blanks, count);
  TORCH_CHECK(
      std::ranges::all_of(parts, [&](auto part) { return part >= 0 && part < values.size(1); }));
  const auto rows = values.contiguous();
  auto features = values.new_empty({values.size(0), count});
  kernel::ramp_features({.parts = parts,
                         .starts = starts.data(),
                         .slopes = slopes.data(),
                         .heights = heights.data(),
                         .means = means.data(),
                         .blanks = blanks.data()},
                        values_of(rows), values.size(1), values_of(features).data());
  return features;
}

Tensor rows_in_doubt(const InputMap& map, const Tensor& values) {
  const auto count = values.size(1);
  const auto lows = entries(map.lows, count);
  const auto highs = entries(map.highs, count);
  const auto scales = entries(map.scales, count);
  const auto centroids = entries(map.centroids, map.centroids.size(0) * count);
  const double near = 0.999 * scalar(map.reach);  // Rounding is left to the full sum.
  std::vector<double> scaled(count);
  const auto is_plain = [&](std::span<const double> row) {
    for (std::int64_t p = 0; p < count; ++p) {
      if (std::isnan(row[p]) || row[p] < lows[p] || row[p] > highs[p]) return false;
      scaled[p] = row[p] * scales[p];
    }
    for (auto rest = centroids; !rest.empty(); rest = rest.subspan(count)) {
      if (std::transform_reduce(scaled.begin(), scaled.end(), rest.begin(), 0.0, std::plus(),
                                [](double a, double b) { return (a - b) * (a - b); }) < near)
        return true;
    }
    return false;
  };
  std::vector<std::int64_t> places;
  const auto all = values_of(values);
  for (std::int64_t i = 0; i < values.size(0); ++i) {
    if (!is_plain(all.subspan(i * count, count))) places.push_back(i);
  }
  return at::tensor(places);
}

}  // namespace ergon
