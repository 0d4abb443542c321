#pragma once

#include <bit>
#include <cmath>

#include "core/tensor.hpp"

namespace ergon {

/// An int64 hash of each row of a float64 matrix. Checkpoints store it, so it must never change,
/// and the standard library's hashes may. The mixing is SplitMix64's.
inline Tensor hash_rows(const Tensor& x, std::uint64_t seed) {
  auto hashes = at::full({x.size(0)}, std::bit_cast<std::int64_t>(seed), at::kLong);
  const auto values = x.accessor<double, 2>();
  auto* out = hashes.mutable_data_ptr<std::int64_t>();
  // Blocks keep a transposed matrix in cache too.
  constexpr std::int64_t kBlock = 256;
  for (std::int64_t first = 0; first < values.size(1); first += kBlock) {
    for (std::int64_t i = 0; i < values.size(0); ++i) {
      auto hash = std::bit_cast<std::uint64_t>(out[i]);
      for (auto j = first; j < std::min(first + kBlock, values.size(1)); ++j) {
        const double value = values[i][j];
        hash += 0x9E3779B97F4A7C15U + (std::isnan(value) ? 1 : std::bit_cast<std::uint64_t>(value));
        hash = (hash ^ (hash >> 30U)) * 0xBF58476D1CE4E5B9U;
        hash = (hash ^ (hash >> 27U)) * 0x94D049BB133111EBU;
        hash ^= hash >> 31U;
      }
      out[i] = std::bit_cast<std::int64_t>(hash);
    }
  }
  return hashes;
}

}  // namespace ergon
