#pragma once

#include "models/image_registry.hpp"
#include "sampling/target.hpp"

namespace ergon {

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
