#pragma once

#include "core/tensor.hpp"

namespace ergon {

/// The map from rows y, where each column stands for one cell, to the rows z that a density sees.
/// It leaves any indicators as they are.
struct Whitening {
  Tensor mean;
  Tensor matrix;
  Tensor inverse;

  [[nodiscard]] Tensor y_to_z(const Tensor& y) const {
    return with_indicators((y.slice(1, 0, mean.numel()) - mean).mm(matrix), y);
  }
  [[nodiscard]] Tensor z_to_y(const Tensor& z) const {
    return with_indicators(z.slice(1, 0, mean.numel()).mm(inverse) + mean, z);
  }

 private:
  [[nodiscard]] Tensor with_indicators(const Tensor& coordinates, const Tensor& rows) const {
    return rows.size(1) == mean.numel() ? coordinates
                                        : at::cat({coordinates, rows.slice(1, mean.numel())}, 1);
  }
};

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

/// A density, conditioned on whichever cells of each row are observed. Rows are y, with NaN
/// for a missing cell. A variable with no indicator at 1 has its first level, or one whose
/// indicator is NaN.
class Conditional {
 public:
  struct Draws {
    Tensor y;  ///< `[N, S, D]` completed rows.
    /// `[N]` logs of the density of z, integrated over the missing cells of y.
    Tensor log_marginals;
    /// If the draws are not exact: `[N, S]` logs of their weights, whose mean is 1.
    Tensor log_weights = {};
  };

  virtual ~Conditional() = default;

  [[nodiscard]] virtual Draws draw(const Tensor& y, const DrawNoise& noise) const = 0;

  [[nodiscard]] Tensor log_marginals(const Tensor& y) const {
    return draw(y, DrawNoise::shared(1, y.size(1))).log_marginals;
  }

  /// One independent draw for each row.
  [[nodiscard]] Tensor complete(const Tensor& y, Generator& generator) const;
};

}  // namespace ergon
