#include "table/codec_choice.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ergon {
namespace {

constexpr double kRepeatedShare = 0.05;  // Fewer repeats than this are chance.
constexpr double kAtomShare = 0.05;
constexpr double kAtomProminence = 5;  // Over the count of any value nearby.
constexpr double kAtomWidth = 0.25;    // In standard deviations of the column.

struct Level {
  double value = 0;
  double count = 0;
};

/// The distance from level `i` to the nearest other that has at least `share` of its count.
double distance_to_peer(const std::vector<Level>& levels, std::size_t i, double share) {
  const auto is_peer = [&](const Level& other) { return other.count >= share * levels[i].count; };
  const auto here = levels.begin() + static_cast<std::ptrdiff_t>(i);
  const auto above = std::find_if(here + 1, levels.end(), is_peer);
  const auto below = std::find_if(std::reverse_iterator(here), levels.rend(), is_peer);
  constexpr double kNone = std::numeric_limits<double>::infinity();
  return std::min(above == levels.end() ? kNone : above->value - here->value,
                  below == levels.rend() ? kNone : here->value - below->value);
}

/// The distance from a typical row's value to the next value that is about as common, so that
/// neither sparse tails nor a few finer values set it. No value counts above `heap_count`.
double typical_gap(const std::vector<Level>& levels, double heap_count) {
  std::vector<Level> gaps;
  double total = 0;
  for (std::size_t i = 0; i < levels.size(); ++i) {
    const double gap = distance_to_peer(levels, i, 1 / kAtomProminence);
    if (std::isinf(gap)) continue;
    total += gaps.emplace_back(gap, std::min(levels[i].count, heap_count)).count;
  }
  std::ranges::sort(gaps, {}, &Level::value);
  double seen = 0;
  return std::ranges::find_if(gaps,
                              [&](const Level& gap) { return 2 * (seen += gap.count) >= total; })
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

}  // namespace

ColumnProfile profile_column(std::vector<double> values) {
  std::ranges::sort(values);
  std::vector<Level> levels;
  for (const double value : values) {
    if (levels.empty() || levels.back().value != value) levels.push_back({.value = value});
    ++levels.back().count;
  }
  ColumnProfile profile;
  profile.levels = levels.size();
  profile.whole =
      std::ranges::all_of(levels, [](const Level& l) { return l.value == std::round(l.value); });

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
