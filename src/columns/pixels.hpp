#pragma once

#include "core/tensor.hpp"

namespace ergon {

/// A notice, if the rows of `x` are plainly square images, with at most two other columns at the
/// ends.
Notices notice_pixels(const Tensor& x);

}  // namespace ergon
