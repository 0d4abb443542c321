#pragma once

#include <span>

#include "core/tensor.hpp"
#include "graphical/exact/factor_graph.hpp"

// Factors as tensors, for the exports.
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

/// `[N, F]`: each packed factor's cell in its tables, for rows of valid levels.
inline Tensor cells_at(const Tensor& states, const Tensor& factors) {
  const auto levels = states.index_select(1, factors.select(1, 0).flatten());
  return (levels.view({states.size(0), factors.size(0), factors.size(2)}) * factors.select(1, 1))
             .sum(2) +
         factors.select(1, 2).select(1, 0);
}

/// The levels in some rows, with 0 for a number. A row's `fault` is NaN unless they are all valid.
struct States {
  States(const Tensor& x, const Tensor& counts) {
    const auto is_level = (x >= 0) & (x < counts) & (x == x.floor());
    levels = at::where(is_level, x.detach(), 0.0).to(at::kLong);
    fault = at::where((is_level | (counts == 0)).all(1), at::zeros({}, at::kDouble), NAN);
  }

  Tensor levels;
  Tensor fault;
};

}  // namespace ergon
