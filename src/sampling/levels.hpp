#pragma once

#include "sampling/sampler.hpp"

namespace ergon {

/// A target over the continuous coordinates alone, with each chain's levels held.
class HeldLevels final : public Target {
 public:
  /// `whole` must outlive this.
  HeldLevels(const Target& whole, Tensor held) : indicators(std::move(held)), whole_(&whole) {}

  [[nodiscard]] Tensor joined(const Tensor& z) const { return at::cat({z, indicators}, 1); }

  [[nodiscard]] Tensor energy(const Tensor& z) const override { return whole_->energy(joined(z)); }
  [[nodiscard]] Evaluation evaluate(const Tensor& z) const override;
  std::optional<double> fused_langevin(Tensor& z, const LangevinSettings& settings,
                                       Generator& generator) const override;

  Tensor indicators;

 private:
  const Target* whole_;
};

/// Runs `local` on the continuous coordinates, and then moves the levels: each variable proposes a
/// level in the light of the energy's gradient in its indicators, and one Metropolis test takes or
/// leaves them all (Zhang, Liu and Liu, 2022).
std::unique_ptr<Sampler> with_levels(std::unique_ptr<Sampler> local, const Layout& layout);

}  // namespace ergon
