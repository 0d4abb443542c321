#pragma once

#include "density/corrected.hpp"
#include "models/conditional.hpp"

namespace ergon {

/// A conditional energy once it is given N contexts: a plain potential over a plain base, so any
/// sampler and any objective work on it. Row i has context i mod N. Its coordinates are
/// standardised by each context's base, so that one step size suits all of the chains. Only f is
/// trained through it.
class GivenPotential final : public CorrectedBase {
 public:
  /// `energy` must outlive this.
  GivenPotential(const ConditionalEnergy& energy, const Tensor& contexts,
                 const Tensor& log_shares = {});

  /// Of `[N, D]` coordinates.
  [[nodiscard]] Tensor standardised(const Tensor& z) const { return (z - mean_) / deviation_; }

  Tensor trainable_energy(const Tensor& x) override;

 private:
  struct Parts;
  GivenPotential(const ConditionalEnergy& energy, const Parts& parts);

  const ConditionalEnergy* energy_;
  ConditionalEnergy::Given rows_;
  Tensor mean_;
  Tensor deviation_;
};

}  // namespace ergon
