#pragma once

#include "core/tensor.hpp"

namespace ergon {

/// `at::searchsorted` for one row of knots, or one for each row of values. It can be traced.
Tensor count_below(const Tensor& knots, const Tensor& values, bool or_equal = false);

/// Sorted, and raised a little, so that a row ties with its equal whatever the rounding on the
/// machine or in the program that scores it.
Tensor as_reference(const Tensor& energies);

/// For each energy, the share of `sorted` ones that are at least as high, counting itself as one.
Tensor share_as_high(const Tensor& sorted, const Tensor& energies);

}  // namespace ergon
