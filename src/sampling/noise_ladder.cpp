#include "sampling/noise_ladder.hpp"

namespace ergon {
namespace {

constexpr double kSpacing = 7;  // The levels are even in this root, so closer where they are high.

}  // namespace

NoiseLadder::NoiseLadder(double top, double bottom, std::int64_t rungs, bool renews)
    : noises_(at::linspace(std::pow(top, 1 / kSpacing), std::pow(bottom, 1 / kSpacing), rungs,
                           at::kDouble)
                  .pow(kSpacing)) {
  const auto falls = -noises_.log().diff();
  const auto kept = (-falls * (renews ? 2 : 1)).exp();
  const auto trend = at::constant_pad_nd(falls.slice(0, 1) / (2 * falls.slice(0, 0, -1)), {1, 0});
  const auto renewed = noises_.slice(0, 1) * (1 - kept).sqrt();
  shares_ = at::cat({at::stack({kept, (1 - kept) * (1 + trend), (kept - 1) * trend, renewed}, 1),
                     at::tensor({0.0, 1.0, 0.0, 0.0}).unsqueeze(0)});
}

Tensor NoiseLadder::noise(const Tensor& rungs) const {
  return noises_.to(rungs.device()).index_select(0, rungs);
}

Tensor NoiseLadder::descend(const Tensor& rungs, const Tensor& noisy, const Tensor& estimate,
                            const Tensor& earlier, const Tensor& normals) const {
  const auto shares = shares_.to(noisy.options()).index_select(0, rungs);
  const auto share = [&](std::int64_t i) { return shares.slice(1, i, i + 1); };
  const auto moved = share(0) * noisy + share(1) * estimate + share(2) * earlier;
  return normals.defined() ? moved + share(3) * normals : moved;
}

}  // namespace ergon
