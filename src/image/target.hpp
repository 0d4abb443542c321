#pragma once

#include "kernels/filters.hpp"
#include "sampling/target.hpp"

namespace ergon {

/// E = Σ weight · log(1 + response²), over an image whose edges are repeated.
struct FilterBank {
  Tensor filters;  ///< `[K, C, 7, 7]`
  Tensor weights;  ///< `[K]`
};

/// A potential that also derives from this runs on the fused kernel.
class HasFilterBank {
 public:
  virtual ~HasFilterBank() = default;
  [[nodiscard]] virtual FilterBank filter_bank() const = 0;
};

/// C, H and W.
using ImageShape = std::array<std::int64_t, 3>;

inline Tensor as_images(const Tensor& rows, const ImageShape& shape) {
  return rows.reshape({-1, shape[0], shape[1], shape[2]});
}

/// A target whose float32 rows are each one or more flattened images. Make a new one whenever the
/// weights change.
std::unique_ptr<Target> make_image_target(Potential& potential, const ImageShape& shape,
                                          double scale = 1);

}  // namespace ergon
