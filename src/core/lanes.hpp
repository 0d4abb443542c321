#pragma once

#include <functional>

#include "core/tensor.hpp"

namespace ergon {

/// Rows that belong to several sequences, each in its order. A recurrence runs down all of them at
/// once.
class Lanes {
 public:
  /// Lanes are numbered from 0, and none is empty.
  explicit Lanes(const std::vector<std::int64_t>& lane_of_row);

  [[nodiscard]] std::int64_t count() const { return by_length_.size(0); }

  /// `[rows, W]` each.
  struct States {
    Tensor before;
    Tensor after;
  };

  /// From `starts`, which has one state or one for each lane. `step` takes a batch.
  [[nodiscard]] States scan(
      const Tensor& starts, const Tensor& inputs,
      const std::function<Tensor(const Tensor& states, const Tensor& inputs)>& step) const;

 private:
  Tensor by_length_;                  // The lanes, longest first.
  std::vector<std::int64_t> active_;  // How many of them reach each step.
  Tensor places_;                     // Of each row, when they are taken step by step.
  Tensor previous_;                   // Among the starts, and then the rows.
};

}  // namespace ergon
