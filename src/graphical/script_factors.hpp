#pragma once

#include <span>

#include "core/tensor.hpp"
#include "ergon/options.hpp"
#include "graphical/exact/factor_graph.hpp"

// Factors as tensors, and the TorchScript that finds their cells.
namespace ergon {

/// `[F, 3, K]`: each factor's variables, strides and offset, padded with zeros.
inline Tensor pack_factors(std::span<const graphs::Factor> factors) {
  std::int64_t widest = 1;
  for (const auto& factor : factors) widest = std::max(widest, std::ssize(factor.scope));
  auto packed = at::zeros({std::ssize(factors), 3, widest}, at::kLong);
  auto* out = packed.mutable_data_ptr<std::int64_t>();
  for (const auto& factor : factors) {
    std::ranges::copy(factor.scope, out);
    std::ranges::copy(factor.strides, out + widest);
    out[2 * widest] = static_cast<std::int64_t>(factor.offset);
    out += 3 * widest;
  }
  return packed;
}

/// 0 for a continuous column.
inline Tensor level_counts(const Levels& levels) {
  std::vector<std::int64_t> counts;
  for (const auto& some : levels) counts.push_back(std::ssize(some));
  return at::tensor(counts);
}

/// They need the buffer `levels`.
inline constexpr const char* kFactorMethods = R"(
def _states(self, x: Tensor) -> Tensor:
    levels = x.masked_fill(x.isnan() | (self.m_levels == 0), 0.0)
    valid = (levels >= 0) & (levels < self.m_levels.clamp_min(1)) & (levels == levels.floor())
    assert bool(valid.all()), "a category must be its level's index in the attribute categories"
    return levels.long()

def _cells(self, states: Tensor, factors: Tensor) -> Tensor:
    return (states[:, factors[:, 0]] * factors[:, 1]).sum(2) + factors[:, 2, 0]
)";

}  // namespace ergon
