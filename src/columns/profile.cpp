#include "columns/profile.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace ergon {
namespace {

constexpr double kRepeatedShare = 0.05;  // Fewer repeats than this are chance.
constexpr std::int64_t kMostDecimals = 6;
constexpr double kAtomShare = 0.05;
constexpr double kAtomProminence = 5;  // Over the count of any value nearby.
constexpr double kAtomWidth = 0.25;    // In standard deviations of the column.

/// The distance from level `i` to the nearest other that has at least `share` of its count.
double distance_to_peer(const std::vector<Tally>& levels, std::size_t i, double share) {
  const auto is_peer = [&](const Tally& other) { return other.count >= share * levels[i].count; };
  const auto here = levels.begin() + static_cast<std::ptrdiff_t>(i);
  const auto above = std::find_if(here + 1, levels.end(), is_peer);
  const auto below = std::find_if(std::reverse_iterator(here), levels.rend(), is_peer);
  constexpr double kNone = std::numeric_limits<double>::infinity();
  return std::min(above == levels.end() ? kNone : above->value - here->value,
                  below == levels.rend() ? kNone : here->value - below->value);
}

/// The distance from a typical row's value to the next value that is about as common, so that
/// neither sparse tails nor a few finer values set it. No value counts above `heap_count`.
double typical_gap(const std::vector<Tally>& levels, double heap_count) {
  std::vector<Tally> gaps;
  double total = 0;
  for (std::size_t i = 0; i < levels.size(); ++i) {
    const double gap = distance_to_peer(levels, i, 1 / kAtomProminence);
    if (std::isinf(gap)) continue;
    total += gaps.emplace_back(gap, std::min(levels[i].count, heap_count)).count;
  }
  std::ranges::sort(gaps, {}, &Tally::value);
  double seen = 0;
  return std::ranges::find_if(gaps,
                              [&](const Tally& gap) { return 2 * (seen += gap.count) >= total; })
      ->value;
}

double deviation(const std::vector<double>& sorted) {
  // Trimmed to the 1st and 99th percentiles, so that one wild value does not set it.
  const double low = sorted[sorted.size() / 100];
  const double high = sorted[sorted.size() - 1 - sorted.size() / 100];
  const auto count = static_cast<double>(sorted.size());
  double mean = 0;
  double squares = 0;
  for (const double value : sorted) mean += (std::clamp(value, low, high) - low) / count;
  for (const double value : sorted)
    squares += std::pow(std::clamp(value, low, high) - low - mean, 2);
  return std::sqrt(squares / count);
}

bool fits_grid(const std::vector<Tally>& tallies, double rows, double step, double origin,
               double slack) {
  double on_grid = 0;
  double distinct = 0;
  for (const auto& [value, count] : tallies) {
    if (std::abs(std::remainder((value - origin) / step, 1.0)) > slack) continue;
    on_grid += count;
    ++distinct;
  }
  return on_grid >= 0.95 * rows && distinct > 0.5 * static_cast<double>(tallies.size());
}

/// The coarsest of the steps that people round to.
Grid decimal_grid(const std::vector<Tally>& tallies, double rows, std::int64_t decimals) {
  const double range = tallies.back().value - tallies.front().value;
  Grid grid;
  for (auto power = decimals; decimals >= 0 && std::pow(10.0, -power) <= range; --power) {
    for (const double digits : {1.0, 2.0, 2.5, 5.0}) {
      const double step =
          power > 0 ? digits / std::pow(10.0, power) : digits * std::pow(10.0, -power);
      if (step <= range && fits_grid(tallies, rows, step, 0, 1e-3) &&
          (digits != 2.5 || power < decimals))
        grid = {.step = step, .is_exact = true};
    }
  }
  return grid;
}

/// The grid near this one whose furthest value is nearest. Its points then round to the digits that
/// the values were written with, as sixty-sixths do to four places.
Grid centred(Grid grid, const std::vector<Tally>& tallies) {
  const auto offsets = [&](double step) {
    std::pair ends(HUGE_VAL, -HUGE_VAL);
    for (const auto& one : tallies) {
      const double place = (one.value - grid.origin) / grid.step;
      const double offset = one.value - grid.origin - std::round(place) * step;
      if (std::abs(place - std::round(place)) < 0.02)
        ends = {std::min(ends.first, offset), std::max(ends.second, offset)};
    }
    return ends;
  };
  const auto width = [&](double step) {
    const auto [low, high] = offsets(step);
    return high - low;
  };
  if (width(grid.step) < 1e-6 * grid.step) return grid;
  double low = 0.99 * grid.step;
  double high = 1.01 * grid.step;
  for (int round = 0; round < 60; ++round) {
    const double third = (high - low) / 3;
    width(low + third) < width(high - third) ? high -= third : low += third;
  }
  const auto [first, last] = offsets(low);
  return {.step = low, .origin = grid.origin + std::midpoint(first, last), .is_exact = true};
}

}  // namespace

std::vector<Tally> tally(std::vector<double> values, bool merges) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  std::ranges::sort(values);
  std::vector<Tally> tallies;
  for (const double value : values) {
    if (tallies.empty() || value - tallies.back().value > (merges ? 1e-15 * std::abs(value) : 0))
      tallies.push_back({.value = value});
    ++tallies.back().count;
  }
  return tallies;
}

std::int64_t decimals_of(const std::vector<Tally>& tallies) {
  for (std::int64_t decimals = 0; decimals <= kMostDecimals; ++decimals) {
    const double scale = std::pow(10.0, decimals);
    const auto is_written = [&](const Tally& one) {
      const double digits = std::abs(one.value) * scale;
      // A tiny value is not 0, and a huge one has no room for the digits.
      return digits < 1e14 &&
             std::abs(digits - std::round(digits)) <= 1e-15 * digits + 1e-9 * std::min(digits, 1.0);
    };
    if (std::ranges::all_of(tallies, is_written)) return decimals;
  }
  return -1;
}

Grid find_grid(const std::vector<Tally>& tallies) {
  double rows = 0;
  for (const auto& one : tallies) rows += one.count;
  const bool repeats = rows - static_cast<double>(tallies.size()) >= kRepeatedShare * rows;
  const double range = tallies.back().value - tallies.front().value;
  const auto decimals = decimals_of(tallies);
  const auto grid = decimal_grid(tallies, rows, decimals);
  if (!repeats) return decimals == 0 || grid.step > 1e-4 * range ? grid : Grid();

  // A sensor's own step, or thirds.
  const double gap = typical_gap(tallies, kAtomShare * rows);
  const double origin = std::ranges::max(tallies, {}, &Tally::count).value;
  if (gap < 1e-13 * std::abs(origin)) return grid;  // It is only float64's own.
  const double step = range / std::max(1.0, std::round(range / gap));
  if (step > 1.5 * grid.step && fits_grid(tallies, rows, step, origin, 0.02))
    return centred({.step = step, .origin = origin, .is_exact = true}, tallies);
  return grid.is_exact ? grid : Grid{.step = gap};
}

ColumnProfile profile_column(std::vector<double> values) {
  std::ranges::sort(values);
  const auto levels = tally(values, /*merges=*/false);
  ColumnProfile profile;
  profile.levels = levels.size();
  profile.whole =
      std::ranges::all_of(levels, [](const Tally& l) { return l.value == std::round(l.value); });

  const auto count = static_cast<double>(values.size());
  const double gap = typical_gap(levels, kAtomShare * count);
  profile.atom_width = std::max(gap, kAtomWidth * deviation(values));
  double repeats = 0;
  for (std::size_t i = 0; i < levels.size(); ++i) {
    if (levels[i].count >= std::max(kAtomProminence, kAtomShare * count) &&
        distance_to_peer(levels, i, 1 / kAtomProminence) > 1.5 * profile.atom_width) {
      profile.atoms.push_back(levels[i].value);
    } else {
      repeats += levels[i].count - 1;
    }
  }
  if (repeats >= kRepeatedShare * count) profile.resolution = gap;
  // Where a step is as wide as a heap would be, a heap is only a common value.
  if (profile.atom_width == gap && !profile.atoms.empty()) {
    profile.resolution = gap;
    profile.atoms.clear();
  }
  return profile;
}

}  // namespace ergon
