#pragma once

#include <functional>

#include "core/tensor.hpp"

namespace ergon {

/// Cuts one block of rows out of a tensor, and leaves an undefined one so.
using BlockCutter = std::function<Tensor(const Tensor&)>;

/// Joins what `results_of` gives for each block of the rows, so that scratch memory is bounded. It
/// takes no gradients. The blocks are shared among the threads, so they may share no generator.
std::vector<Tensor> in_blocks(
    std::int64_t rows, std::int64_t block,
    const std::function<std::vector<Tensor>(const BlockCutter&)>& results_of);

/// The same for one tensor of rows, and one result.
Tensor in_blocks(const Tensor& rows, std::int64_t block,
                 const std::function<Tensor(const Tensor&)>& result_of);

/// A generator for each block of rows, whichever thread has it.
class BlockGenerators {
 public:
  BlockGenerators(std::int64_t rows, Generator& generator)
      : seeds_(at::arange(rows) + child_seed(generator)) {}

  [[nodiscard]] Generator of(const BlockCutter& cut) const {
    return seeded_generator(cut(seeds_).slice(0, 0, 1).sum().item<std::int64_t>());
  }

 private:
  Tensor seeds_;
};

/// The indices of at most `most` of the rows.
inline Tensor evenly_spaced(std::int64_t rows, std::int64_t most) {
  return at::arange(0, rows, 1 + (rows - 1) / most);
}

}  // namespace ergon
