#include "scoring/tail.hpp"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <numbers>

#include "scoring/p_values.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kKnots = 32;
constexpr std::int64_t kFewestInTail = 30;  // Their mean excess is then good to a fifth.
constexpr double kTieWidth = 1e-6;          // So that equal values tie, whatever the rounding.

// A power law is fitted between these shares of the highest values.
constexpr double kMostSuspects = 0.08;
constexpr double kUpperShare = 0.3;
constexpr double kFalseSuspects = 0.2;  // The share of suspects that may belong to it.
constexpr double kClearGap = 1.4;       // A ratio of neighbouring values.
constexpr double kUnlikelyGap = 12;

// A heavy tail has knots at these surprises past its start. Its shape is a generalised Pareto's.
constexpr std::array<double, 14> kFarHeights{0.5, 1, 1.5, 2, 3, 4, 6, 9, 13, 19, 28, 42, 62, 90};
constexpr std::array kShapes{0.25, 0.5, 0.75, 1.0, 1.5, 2.0};
constexpr double kClearShape = 5;  // In log-likelihood.
constexpr double kTrustedHeight = 6;
constexpr double kFarShape = 0.15;  // The least, past that.

/// The shape and the width of rising excesses, which are 0 and `width` if an exponential does.
std::pair<double, double> fit_pareto(const Tensor& excesses, double width) {
  std::pair best(0.0, width);
  const auto count = static_cast<double>(excesses.numel());
  const double median = scalar(excesses.median());
  double least = count * std::log(width) + scalar(excesses.sum()) / width - kClearShape;
  for (const double shape : kShapes) {
    const double own = shape * median / (std::exp2(shape) - 1);
    const double loss =
        count * std::log(own) + (1 + 1 / shape) * scalar((shape * excesses / own).log1p().sum());
    if (median <= 0 || loss >= least) continue;
    least = loss;
    best = {shape, own};
  }
  return best;
}

/// Both begin with the tail's start.
void extend_heavily(std::span<double> knots, std::span<double> heights, double shape,
                    double width) {
  double slope = std::numbers::ln10 * width;
  for (std::size_t k = 0; const double height : kFarHeights) {
    const double rise = height - (heights[k] - heights[0]);
    const double growth =
        std::numbers::ln10 * (height > kTrustedHeight ? std::max(shape, kFarShape) : shape);
    knots[k + 1] = knots[k] + slope * (growth > 0 ? std::expm1(growth * rise) / growth : rise);
    heights[++k] = heights[0] + height;
    slope *= std::exp(growth * rise);
  }
}

std::vector<double> in_order(std::vector<double> values) {
  hwy::VQSort(values.data(), values.size(), hwy::SortAscending());
  return values;
}

/// Of `[S, N]` values, under S tails.
Tensor along_tails(const Tensor& knots, const Tensor& heights, const Tensor& values) {
  const auto segments = count_below(knots.slice(1, 1, -1), values);
  const auto slopes = heights.diff() / knots.diff();
  return (heights.gather(1, segments) +
          slopes.gather(1, segments) * (values - knots.gather(1, segments)))
      .relu();
}

}  // namespace

Tensor fit_tail(const Tensor& values, const TailShape& shape) {
  auto finite = to_vector(values);
  std::erase_if(finite, [](double value) { return !std::isfinite(value); });
  if (finite.size() < 2) finite.assign(2, finite.empty() ? 0 : double{finite[0]});
  const auto sorted = in_order(finite);
  const auto count = std::ssize(sorted);
  const auto beyond = std::clamp<std::int64_t>(
      std::max<std::int64_t>(std::llround(shape.share * static_cast<double>(count)), kFewestInTail),
      1, std::max<std::int64_t>(1, count / 4));
  const auto total = static_cast<double>(count + 1);
  const double last = std::log10(total / static_cast<double>(beyond + 1));

  auto tail = at::empty({2, kKnots}, at::kDouble);
  const auto knots = values_of(tail).first(kKnots);
  const auto heights = values_of(tail).last(kKnots);
  const auto start = kKnots - 1 - (shape.may_be_heavy ? std::ssize(kFarHeights) : 1);
  for (std::int64_t k = 0; k <= start; ++k) {
    heights[k] = last * static_cast<double>(k) / static_cast<double>(start);
    const auto above = std::llround(total * std::pow(10.0, -heights[k]));
    const double value = sorted[std::clamp<std::int64_t>(count - above, 0, count - 1)];
    knots[k] = (k > 0 ? std::max(value, knots[k - 1]) : value) + kTieWidth * (1 + std::abs(value));
  }
  double excess = 0;
  for (std::int64_t run = 0, next = 0; run < shape.runs; ++run) {
    double sum = 0;
    for (const auto end = next + (count + shape.runs - 1 - run) / shape.runs; next < end; ++next)
      sum += std::max(0.0, finite[next] - knots[start]);
    excess = std::max(excess, sum * static_cast<double>(shape.runs));
  }
  // A width that few values gave is uncertain, which widens the tail. Ties leave it none at all.
  const auto few = static_cast<double>(beyond);
  const double width =
      std::max(excess / few * (1 + 2 / few), 0.1 * (knots[start] - sorted[count / 2]) + 1e-3);
  if (shape.may_be_heavy) {
    const auto excesses =
        (at::tensor(at::ArrayRef(sorted).slice(count - beyond)) - knots[start]).relu();
    const auto [power, own] = fit_pareto(excesses, width);
    extend_heavily(knots.subspan(start), heights.subspan(start), power, own);
    return tail;
  }
  knots.back() =
      knots[start] + std::numbers::ln10 * std::clamp(width, shape.narrowest, shape.widest);
  heights.back() = last + 1;
  return tail;
}

Tensor surprises(const Tensor& tail, const Tensor& values) {
  return along_tails(tail.slice(0, 0, 1), tail.slice(0, 1), values.reshape({1, values.numel()}))
      .view(values.sizes());
}

Tensor ranking_of(const Tensor& values) {
  auto ranking = at::empty({2 * kKnots + values.numel()}, at::kDouble);
  std::ranges::copy(in_order(to_vector(values)),
                    std::ranges::copy(values_of(fit_tail(values)), values_of(ranking).begin()).out);
  return ranking;
}

std::array<double, 2> rank_among(const Tensor& ranking, double value) {
  if (std::isnan(value)) return {value, value};
  const auto knots = values_of(ranking).first(kKnots);
  const auto heights = values_of(ranking).subspan(kKnots, kKnots);
  const auto sorted = values_of(ranking).subspan(2 * kKnots);
  const auto k = std::lower_bound(knots.begin() + 1, knots.end() - 1, value) - knots.begin() - 1;
  return {static_cast<double>(sorted.end() - std::ranges::lower_bound(sorted, value) + 1) /
              static_cast<double>(sorted.size() + 1),
          std::max(0.0, heights[k] + (heights[k + 1] - heights[k]) / (knots[k + 1] - knots[k]) *
                                         (value - knots[k]))};
}

Tensor each_surprise(const Tensor& tails, const Tensor& statistics) {
  const auto own = tails.slice(0, 0, statistics.size(1));
  return along_tails(own.select(1, 0), own.select(1, 1), statistics.t()).t();
}

Tensor joint_surprises(const Tensor& tails, const Tensor& statistics) {
  TORCH_CHECK(tails.size(0) == statistics.size(1) + (statistics.size(1) > 1 ? 1 : 0));
  if (statistics.size(1) == 1) return surprises(tails[0], statistics.select(1, 0));
  return surprises(tails[-1], each_surprise(tails, statistics).amax(1));
}

Tensor fit_joint_tails(const Tensor& statistics, const TailShape& each, const TailShape& joint) {
  std::vector<Tensor> tails;
  for (const auto& values : statistics.unbind(1)) tails.push_back(fit_tail(values, each));
  if (tails.size() > 1)
    tails.push_back(fit_tail(each_surprise(at::stack(tails), statistics).amax(1), joint));
  return at::stack(tails);
}

Tensor suspects_among(const Tensor& values) {
  const auto count = static_cast<double>(values.numel());
  const auto most = static_cast<std::int64_t>(kMostSuspects * count);
  const auto upper = static_cast<std::int64_t>(kUpperShare * count);
  const auto sorted = std::get<0>(values.sort(0, /*descending=*/true));
  if (most == 0 || scalar(sorted[upper]) <= 0) return at::zeros_like(values, at::kBool);
  const auto logs = (sorted.slice(0, 0, upper) / sorted[upper]).log();
  const auto width = logs.minimum(logs[most]).sum() / (upper - most) + 0.02;
  const auto expected = upper * (-logs.slice(0, 0, most) / width).exp();
  const auto ranks = at::arange(1, most + 1);
  // Under that law, the gap below the j-th highest is about width / j.
  const auto gaps = -logs.diff().slice(0, 0, most);
  const auto found = ((expected < kFalseSuspects * ranks) |
                      ((gaps > std::log(kClearGap)) & (gaps * ranks > kUnlikelyGap * width)))
                         .nonzero();
  if (found.numel() == 0) return at::zeros_like(values, at::kBool);
  return values >= sorted[found.max().item<std::int64_t>()];
}

}  // namespace ergon
