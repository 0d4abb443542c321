#pragma once

#include <mutex>

#include "density/density.hpp"

namespace ergon {

/// Each component is a Gaussian, times an independent categorical for each variable of levels.
struct MixtureParameters {
  Tensor weights;      ///< `[K]`, summing to 1.
  Tensor means;        ///< `[K, D]`
  Tensor covariances;  ///< `[K, D, D]`

  Tensor chances = {};  ///< `[K, L]`: each indicator's probability, if there are any.
  std::vector<std::int64_t> groups = {};

  /// With any levels equally likely.
  static MixtureParameters standard_normal(std::int64_t dimension,
                                           const std::vector<std::int64_t>& groups = {});

  [[nodiscard]] Layout layout() const { return {.continuous = means.size(1), .groups = groups}; }
  [[nodiscard]] MixtureForm form() const;
};

/// The components of both, with `second_weight` of the mass on the second's.
MixtureParameters blend(const MixtureParameters& first, const MixtureParameters& second,
                        double second_weight);

Tensor mixture_energy(const Tensor& x, const MixtureForm& form);

class GaussianMixture final : public Density {
 public:
  /// Factorises in float64 and stores float32.
  explicit GaussianMixture(const MixtureParameters& parameters);

  [[nodiscard]] Tensor log_density(const Tensor& x) const override {
    return -mixture_energy(x, form());
  }
  [[nodiscard]] Tensor place(const Tensor& uniforms, const Tensor& normals) const override;
  [[nodiscard]] std::unique_ptr<Conditional> conditional(const Whitening& whitening) const override;
  [[nodiscard]] std::optional<FusedForm> fused_form() const override;

  /// As it was made from, but for rounding.
  [[nodiscard]] MixtureParameters moments() const;

 private:
  [[nodiscard]] MixtureForm form() const {
    return {.log_scales = log_scales_,
            .factors = factors_,
            .offsets = offsets_,
            .level_weights = level_weights_,
            .groups = layout().groups};
  }

  Tensor log_scales_;
  Tensor factors_;  // Inverses of the covariances' Cholesky factors.
  Tensor offsets_;
  Tensor boundaries_;  // Cumulative weights, less the last.
  Tensor means_;
  Tensor roots_;  // The covariances' Cholesky factors.
  Tensor level_weights_;
  Tensor level_ranges_;   // `[K, 2, L]`: the standard normals that set each indicator.
  Tensor level_normals_;  // The column of normals that each indicator reads.

  // Loading replaces the buffers, so the packed copy remembers which ones it was made from.
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const kernel::PackedMixture> packed_;
  mutable Tensor packed_from_;
};

}  // namespace ergon
