#include "columns/knots.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace ergon {
namespace {

constexpr std::size_t kMostCommonValues = 256;  // Each adds knots to the model.
constexpr double kDiscount = 0.75;        // Of a common value's rows, which chance may have added.
constexpr double kWorthwhileGain = 0.03;  // Nats a row.
constexpr double kEdgeShare = 0.1;
constexpr int kEdgeHalvings = 14;
constexpr double kGapNeighbours = 20;  // Rows on each side, whose range a gap is measured in.
constexpr double kVastGap = 200;       // In spreads. Even a heavy tail leaves none such.

/// It rises, with a slope of 1 beyond its ends.
struct Polyline {
  std::vector<double> xs;
  std::vector<double> ys;

  void add(double x, double y) {
    const auto rises = [](double from, double to) { return to - from > 1e-13 * std::abs(to); };
    if (!xs.empty() && (!rises(xs.back(), x) || !rises(ys.back(), y))) return;
    xs.push_back(x);
    ys.push_back(y);
  }

  [[nodiscard]] double at(double x) const {
    if (xs.empty()) return x;
    const std::size_t above = std::ranges::upper_bound(xs, x) - xs.begin();
    if (above == 0) return ys.front() + (x - xs.front());
    if (above == xs.size()) return ys.back() + (x - xs.back());
    return std::lerp(ys[above - 1], ys[above], (x - xs[above - 1]) / (xs[above] - xs[above - 1]));
  }

  [[nodiscard]] Polyline then(const Polyline& next) const {
    const Polyline inverse{.xs = ys, .ys = xs};
    auto places = xs;
    for (const double x : next.xs) places.push_back(inverse.at(x));
    std::ranges::sort(places);
    Polyline both;
    for (const double x : places) both.add(x, next.at(at(x)));
    return both;
  }
};

/// Shares one bin's width among its common values and the rest. Returns the total gain in
/// log-likelihood that leaving each row out would show.
double widen_in_bin(Polyline& line, std::span<const Tally> bin, double low, double high,
                    double step, double fewest) {
  double rows = 0;
  for (const auto& one : bin) rows += one.count;
  const double expected = rows * step / (high - low);
  std::vector<Tally> common;
  double other_rows = rows;
  double gain = 0;
  for (const auto& [value, count] : bin) {
    const double start = common.empty() ? low : common.back().value + step / 2;
    if (count < std::max(fewest, expected + 3 * std::sqrt(expected)) ||
        value - 0.499 * step < start || value + 0.499 * step > high)
      continue;
    other_rows -= common.emplace_back(value, count - kDiscount).count;
    gain += count * std::log(std::max(count - 1 - kDiscount, expected) / expected) -
            (count - expected) / 2;
  }
  if (common.empty()) return 0;
  const double other_width = high - low - step * static_cast<double>(common.size());
  const double each_row = (high - low) / (other_width > 0.01 * step ? rows : rows - other_rows);
  const double other_slope = other_width > 0.01 * step ? other_rows * each_row / other_width : 1;
  line.add(low, low);
  double x = low;
  double y = low;
  for (const auto& [value, count] : common) {
    line.add(value - step / 2, y += other_slope * std::max(0.0, value - step / 2 - x));
    line.add(x = value + step / 2, y += count * each_row);
  }
  line.add(high, high);
  return gain;
}

Polyline widen_common_values(const std::vector<Tally>& tallies, double rows, double step) {
  if (step == 0) return {};
  std::vector<double> counts;
  std::ranges::transform(tallies, std::back_inserter(counts), &Tally::count);
  std::ranges::sort(counts, std::greater());
  const double fewest = counts.size() > kMostCommonValues ? counts[kMostCommonValues] + 1 : 2;
  Polyline line;
  double gain = 0;
  double before = 0;
  double low = tallies.front().value - step / 2;
  for (std::size_t first = 0, end = 0; first < tallies.size(); first = end) {
    // Bins are smaller in the tails, where the density changes fastest.
    const double size = std::clamp(std::min(before, rows - before) / 2,
                                   std::min(8.0, 2 * std::sqrt(rows)), 2 * std::sqrt(rows));
    for (double filled = 0; end < tallies.size() && filled < size; ++end) {
      filled += std::min(tallies[end].count, size / 4);
      before += tallies[end].count;
    }
    const double high = end < tallies.size()
                            ? std::midpoint(tallies[end - 1].value, tallies[end].value)
                            : tallies.back().value + step / 2;
    gain +=
        widen_in_bin(line, std::span(tallies).subspan(first, end - first), low, high, step, fewest);
    low = high;
  }
  return gain > kWorthwhileGain * rows ? line : Polyline();
}

/// `side` is 1 for the low bound, and −1 for the high one.
Polyline draw_out_edge(const std::vector<Tally>& tallies, double rows, double bound, double step,
                       double side) {
  if (std::abs(bound) >= Range::kUnbounded) return {};
  const double edge = bound - side * step / 2;
  double count = 0;
  double distances = 0;
  double width = 0;
  for (std::size_t i = 0; i < tallies.size() && count < std::max(10.0, kEdgeShare * rows); ++i) {
    const auto& one = tallies[side > 0 ? i : tallies.size() - 1 - i];
    count += one.count;
    distances += one.count * side * (one.value - edge);
    width = side * (one.value - edge) + step / 2;
  }
  // The mean distance is half of the width where the density is level, and more where it fades.
  if (!(distances < 0.58 * count * width)) return {};
  Polyline line;
  for (int i = 0; i <= kEdgeHalvings; ++i) {
    const double share = std::ldexp(1.0, side > 0 ? i - kEdgeHalvings : -i);
    // The root makes a level density's tail fall as a Gaussian's does.
    line.add(edge + side * width * share,
             edge + side * width * (3 - 2 * std::sqrt(1 - std::log(share))));
  }
  return line;
}

Polyline close_gaps(const std::vector<Tally>& tallies, double step) {
  const auto reach = [&](std::ptrdiff_t from, std::ptrdiff_t way) {
    double count = 0;
    for (auto i = from; i >= 0 && i < std::ssize(tallies); i += way) {
      count += tallies[i].count;
      if (count >= kGapNeighbours)
        return std::max(step, std::abs(tallies[i].value - tallies[from].value));
    }
    return HUGE_VAL;
  };
  Polyline line;
  double closed = 0;
  for (std::ptrdiff_t i = 0; i + 1 < std::ssize(tallies); ++i) {
    const double spread = std::max(reach(i, -1), reach(i + 1, 1));
    const double gap = tallies[i + 1].value - tallies[i].value;
    if (spread == 0 || gap < kVastGap * spread) continue;
    line.add(tallies[i].value + 3 * spread, tallies[i].value + 3 * spread - closed);
    closed += gap - 6.02 * spread;  // So little is left of it that no sample falls there.
    line.add(tallies[i + 1].value - 3 * spread, tallies[i + 1].value - 3 * spread - closed);
  }
  return line;
}

}  // namespace

void fit_knots(Transform& transform, const std::vector<Tally>& tallies, const KnotChoice& choice) {
  if (tallies.size() < 2) return;
  double rows = 0;
  for (const auto& one : tallies) rows += one.count;
  const auto gaps = close_gaps(tallies, transform.rounding.step);
  auto closed = tallies;
  for (auto& one : closed) one.value = gaps.at(one.value);
  auto line = choice.widens_common_values
                  ? gaps.then(widen_common_values(closed, rows, transform.rounding.step))
                  : gaps;

  if (choice.bends_edges && gaps.xs.empty()) {
    line =
        line.then(draw_out_edge(tallies, rows, transform.bounds.low, transform.rounding.step, 1));
    line =
        line.then(draw_out_edge(tallies, rows, transform.bounds.high, transform.rounding.step, -1));
  }

  transform.knots = {.xs = line.xs, .ys = line.ys};
}

}  // namespace ergon
