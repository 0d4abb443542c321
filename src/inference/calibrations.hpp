#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "core/tensor.hpp"

namespace ergon {

/// Sorted, and raised a little, so that a row ties with its equal whatever the rounding on the
/// machine or in the program that scores it.
Tensor as_reference(const Tensor& energies);

/// For each energy, the share of `sorted` ones that are at least as high, counting itself as one.
Tensor share_as_high(const Tensor& sorted, const Tensor& energies);

/// Applies `work` to the indices of each set of rows that miss the same cells, which a `[D]` mask
/// marks. `x` must have a row.
Tensor by_pattern(const Tensor& x,
                  const std::function<Tensor(const Tensor& rows, const Tensor& hidden)>& work);

/// Keeps what `compute` gave for each such mask, in bounded memory.
class PatternCache {
 public:
  using Function = std::function<Tensor(const Tensor& hidden)>;

  explicit PatternCache(Function compute) : compute_(std::move(compute)) {}

  [[nodiscard]] Tensor operator()(const Tensor& hidden) const;

 private:
  Function compute_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, Tensor> cache_;
};

}  // namespace ergon
