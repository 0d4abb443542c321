#pragma once

#include <functional>

#include "core/tensor.hpp"

namespace ergon {

/// Cuts one block of rows out of a tensor, and leaves an undefined one so.
using BlockCutter = std::function<Tensor(const Tensor&)>;

/// Joins what `results_of` gives for each block of the rows, so that scratch memory is bounded. It
/// takes no gradients.
std::vector<Tensor> in_blocks(
    std::int64_t rows, std::int64_t block,
    const std::function<std::vector<Tensor>(const BlockCutter&)>& results_of);

/// The indices of at most `most` of the rows.
inline Tensor evenly_spaced(std::int64_t rows, std::int64_t most) {
  return at::arange(0, rows, 1 + (rows - 1) / most);
}

}  // namespace ergon
