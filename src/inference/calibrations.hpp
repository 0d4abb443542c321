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

/// Ranks an incomplete row among reference rows that have the same cells hidden.
class Calibrations {
 public:
  /// Gives the reference rows' energies, without the cells that a `[D]` mask hides.
  using Reference = std::function<Tensor(const Tensor& hidden)>;

  explicit Calibrations(Reference reference) : reference_(std::move(reference)) {}

  [[nodiscard]] Tensor sorted_energies(const Tensor& hidden) const;
  [[nodiscard]] Tensor p_values(const Tensor& x, const Tensor& energies) const;

 private:
  Reference reference_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, Tensor> cache_;
};

}  // namespace ergon
