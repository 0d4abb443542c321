#pragma once

#include "sampling/sampler.hpp"

namespace ergon {

/// The energies (1 − β)(−log reference) + β E, which lead from a broad density to a target.
class Tempered final : public Target {
 public:
  /// Both must outlive this.
  Tempered(Density& reference, const Target& target)
      : reference_(&reference), start_(make_target(reference)), end_(&target) {}

  [[nodiscard]] Tensor energy(const Tensor& x) const override;
  [[nodiscard]] Evaluation evaluate(const Tensor& x) const override;
  std::optional<double> fused_langevin(Tensor& x, const LangevinSettings& settings,
                                       Generator& generator) const override;

  double beta = 0;

 private:
  const Density* reference_;
  std::unique_ptr<Target> start_;
  const Target* end_;
};

/// A Gaussian with the same deviation every way about a `[D]` centre.
std::shared_ptr<Density> round_gaussian(const Tensor& centre, double deviation);

/// Parallel tempering. Each of `local`'s chains gets a ladder of others on `Tempered` energies, and
/// neighbours swap states. The sampler named `rungs` moves those, with `settings`.
std::unique_ptr<Sampler> with_tempering(std::unique_ptr<Sampler> local, std::string_view rungs,
                                        SamplerSettings settings);

}  // namespace ergon
