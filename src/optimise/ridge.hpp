#pragma once

#include "core/tensor.hpp"

namespace ergon {

/// The `[F, T]` weights of a ridge regression. `penalties` is one number, or one for each input.
template <class Penalties>
Tensor ridge(const Tensor& inputs, const Tensor& targets, const Penalties& penalties) {
  auto gram = inputs.t().mm(inputs);
  gram.diagonal() += penalties;
  return at::linalg_solve(gram, inputs.t().mm(targets));
}

}  // namespace ergon
