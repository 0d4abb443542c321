#pragma once

#include <mutex>

#include "core/tensor.hpp"
#include "kernels/nearest.hpp"

namespace ergon {

/// Some centres, and the lengths ‖(x − c) · root‖ of the ways to them.
class Metric {
 public:
  /// Of `[C, F]` centres. Without a `root`, lengths are Euclidean.
  explicit Metric(const Tensor& centres, Tensor root = {});

  /// `[N, count]`: each row's smallest squared distances, in rising order. A feature that is NaN is
  /// left out, as in a Gaussian's marginal.
  [[nodiscard]] Tensor nearest_squares(const Tensor& rows, std::int64_t count) const;

 private:
  [[nodiscard]] Tensor turned(const Tensor& rows) const {
    return (root_.defined() ? rows.mm(root_) : rows).contiguous();
  }
  [[nodiscard]] Tensor of_incomplete(const Tensor& rows, std::int64_t count) const;

  Tensor root_;
  Tensor centres_;  // Turned.
  kernel::PackedCentres packed_;
  // Only for incomplete rows.
  mutable std::once_flag is_ready_;
  mutable Tensor precision_;
  mutable Tensor centre_pulls_;  // `[F + 1, C]`: the last row has the centres' squared lengths.
};

}  // namespace ergon
