#pragma once

#include "sampling/fused_target.hpp"

namespace ergon {

struct MixtureParameters {
  Tensor weights;      ///< `[K]`, summing to 1.
  Tensor means;        ///< `[K, D]`
  Tensor covariances;  ///< `[K, D, D]`

  static MixtureParameters standard_normal(std::int64_t dimension);
};

/// The components of both, with `second_weight` of the mass on the second's.
MixtureParameters blend(const MixtureParameters& first, const MixtureParameters& second,
                        double second_weight);

/// −log Σk exp(log_scales[k] − ½‖factors[k] x + offsets[k]‖²) for each row of `x`.
Tensor mixture_energy(const Tensor& x, const Tensor& log_scales, const Tensor& factors,
                      const Tensor& offsets);

/// A fixed, normalised density with exact draws: `forward` is −log q. It serves as a potential's
/// base, and as the proposal for jumps and for importance sampling.
class GaussianMixture final : public Potential, public Fusable {
 public:
  /// Factorises in float64 and stores float32.
  explicit GaussianMixture(const MixtureParameters& parameters);

  Tensor forward(const Tensor& x) override;
  [[nodiscard]] FusedForm fused_form() const override;

  [[nodiscard]] Tensor draw(std::int64_t count, Generator& generator) const;

  /// Turns `[N]` uniforms and `[N, D]` standard normals into draws.
  [[nodiscard]] Tensor place(const Tensor& uniforms, const Tensor& normals) const;

 private:
  Tensor log_scales_;
  Tensor factors_;  // Inverses of the covariances' Cholesky factors.
  Tensor offsets_;
  Tensor boundaries_;  // Cumulative weights, less the last.
  Tensor means_;
  Tensor roots_;  // The covariances' Cholesky factors.
};

}  // namespace ergon
