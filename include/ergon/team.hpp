#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

namespace ergon {

/// Processes that train one model together. Each makes the same call, with the same data and
/// options, and works on its own share of the rows and chains. All get the same weights, and rank 0
/// alone writes checkpoints. Implement this over your own transport; the program uses MPI.
class Team {
 public:
  virtual ~Team() = default;

  /// From 0 to `size() - 1`.
  [[nodiscard]] virtual std::int64_t rank() const = 0;
  [[nodiscard]] virtual std::int64_t size() const = 0;

  /// Waits for every rank, and gives them all the same sum, in place. `values` is a contiguous CPU
  /// tensor of float32, float64, int64 or uint8.
  virtual void sum(const at::Tensor& values) = 0;
};

}  // namespace ergon
