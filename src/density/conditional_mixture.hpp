#pragma once

#include "density/gaussian_mixture.hpp"
#include "table/preprocess.hpp"

namespace ergon {

/// The random numbers behind S draws for each row. With one set for all rows, a row's result
/// depends on that row alone.
struct DrawNoise {
  Tensor uniforms;  ///< `[N or 1, S]`
  Tensor normals;   ///< `[N or 1, S, D]`

  static DrawNoise independent(std::int64_t rows, std::int64_t draws, std::int64_t columns,
                               Generator& generator);

  /// Quasi-random, and the same on every call.
  static DrawNoise shared(std::int64_t draws, std::int64_t columns);
};

/// A latent Gaussian mixture, conditioned exactly on whichever cells of each row are observed.
/// Rows are the preprocessing's y, with NaN for a missing cell.
class ConditionalMixture {
 public:
  ConditionalMixture(const GaussianMixture& mixture, const Preprocess& preprocess);

  struct Draws {
    Tensor y;  ///< `[N, S, D]` completed rows.
    /// `[N]` logs of the latent density, integrated over the missing cells of y.
    Tensor log_marginals;
  };

  [[nodiscard]] Draws draw(const Tensor& y, const DrawNoise& noise) const;

  /// One independent draw for each row.
  [[nodiscard]] Tensor complete(const Tensor& y, Generator& generator) const;

 private:
  Tensor log_scales_;  // `[K]`
  Tensor means_;       // `[D, K]`, in y.
  Tensor precisions_;  // `[D, D, K]`, in y.
};

}  // namespace ergon
