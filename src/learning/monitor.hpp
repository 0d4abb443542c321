#pragma once

#include "ergon/summary.hpp"
#include "learning/prepared_data.hpp"
#include "sampling/gaussian_mixture.hpp"

namespace ergon {

/// Quick likelihoods during training. The contrastive loss cannot serve: it hovers near zero in
/// good runs and bad ones. Each check weighs the same draws, so most of its noise cancels between
/// one check and the next.
class Monitor {
 public:
  Monitor(const PreparedData& data, GaussianMixture& proposal, Generator& generator);

  /// `chains` guard against mass that the draws miss, which would flatter the likelihoods.
  [[nodiscard]] CurvePoint measure(std::int64_t step, const Target& target,
                                   const Tensor& chains) const;

 private:
  LatentRows training_;
  LatentRows validation_;
  std::unique_ptr<Target> proposal_;
  Tensor draws_;
  Tensor draw_energies_;
};

}  // namespace ergon
