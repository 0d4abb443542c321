#pragma once

#include "core/tensor.hpp"

namespace ergon {

/// Indices of rows, each set in random order.
struct Split {
  Tensor training;
  Tensor validation;
};

/// Holds out about a tenth of the rows, and up to a fifth of a small table. With `keep_together`,
/// equal rows fall on one side, where a model gains nothing by memorising them.
Split split_rows(const Tensor& x, bool keep_together, Generator& generator);

}  // namespace ergon
