#include "columns/classes.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kFewestRows = 8;  // Of a value that has a say.
constexpr double kShrinkage = 0.01;      // Of the standardised features' covariance.
/// The mean cosine of the angle at a value's centre, between its neighbours'. It is near −1 along a
/// line, and 0.5 for classes that are equally far apart.
constexpr double kLeastCosine = 0.15;
constexpr double kLeastErrors = 4;

}  // namespace

bool names_classes(const Tensor& values, const Tensor& features) {
  const auto known = (~values.isnan()).nonzero().flatten();
  auto x = features.index_select(0, known);
  x = x - x.nanmean(0);
  x = (x / x.square().nanmean(0).sqrt()).nan_to_num(0, 0, 0);
  const auto [distinct, places, counts] = at::_unique2(
      values.take(known), /*sorted=*/true, /*return_inverse=*/true, /*return_counts=*/true);
  const auto common = (counts >= kFewestRows).nonzero().flatten();
  if (common.numel() < 3) return false;
  const auto means =
      at::zeros({distinct.numel(), x.size(1)}, at::kDouble).index_add_(0, places, x) /
      counts.unsqueeze(1);
  const auto within = x - means.index_select(0, places);
  auto covariance = within.t().mm(within) / (x.size(0) - distinct.numel());
  const auto spread = covariance.clone();
  covariance.diagonal() += kShrinkage;
  const auto inverse = covariance.inverse();
  // What chance adds to a centre's squared distance, times its rows.
  const double chance = scalar((inverse * spread).sum());
  const auto steps = means.index_select(0, common).diff(1, 0);
  const auto noises = counts.take(common).to(at::kDouble).reciprocal();
  const auto products = steps.mm(inverse).mm(steps.t());
  const auto step_noises = noises.slice(0, 1) + noises.slice(0, 0, -1);
  const auto squares = (products.diagonal() - chance * step_noises).relu();
  const auto [before, after] = std::pair(squares.slice(0, 0, -1), squares.slice(0, 1));
  const auto [noise_before, noise_after] =
      std::pair(step_noises.slice(0, 0, -1), step_noises.slice(0, 1));
  const auto weights = (noise_before + noise_after).reciprocal();
  const double turns =
      scalar((weights * (-products.diagonal(1) - chance * noises.slice(0, 1, -1))).sum());
  const auto variances =
      before * noise_after + after * noise_before + 2 * chance * noise_before * noise_after;
  return turns > kLeastCosine * scalar((weights * (before * after).sqrt()).sum()) &&
         turns > kLeastErrors * scalar((weights.square() * variances).sum().sqrt());
}

}  // namespace ergon
