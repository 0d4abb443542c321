#pragma once

#include <mutex>

#include "sampling/fused_target.hpp"

namespace ergon {

struct MixtureParameters {
  Tensor weights;      ///< `[K]`, summing to 1.
  Tensor means;        ///< `[K, D]`
  Tensor covariances;  ///< `[K, D, D]`

  static MixtureParameters standard_normal(std::int64_t dimension);
  [[nodiscard]] MixtureForm form() const;
};

/// The components of both, with `second_weight` of the mass on the second's.
MixtureParameters blend(const MixtureParameters& first, const MixtureParameters& second,
                        double second_weight);

Tensor mixture_energy(const Tensor& x, const MixtureForm& form);

/// A fixed, normalised density with exact draws: `forward` is −log q. It serves as a potential's
/// base, and as the proposal for jumps and for importance sampling.
class GaussianMixture final : public Potential, public Fusable {
 public:
  /// Factorises in float64 and stores float32.
  explicit GaussianMixture(const MixtureParameters& parameters);

  Tensor forward(const Tensor& x) override;
  [[nodiscard]] FusedForm fused_form() const override {
    return {.mixture = form(), .packed = packed()};
  }
  [[nodiscard]] MixtureForm form() const {
    return {.log_scales = log_scales_, .factors = factors_, .offsets = offsets_};
  }
  [[nodiscard]] std::shared_ptr<const kernel::PackedMixture> packed() const;

  /// `forward` with no autograd history, by the kernel on a CPU.
  [[nodiscard]] Tensor energy(const Tensor& x) const;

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

  // Loading replaces the buffers, so the packed copy remembers which ones it was made from.
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const kernel::PackedMixture> packed_;
  mutable Tensor packed_from_;
};

}  // namespace ergon
