#pragma once

#include "core/tensor.hpp"

namespace ergon {

// Which rows train and which validate, and how often each counts.

/// `x` with each row as often as its weight says. Weights that are no counts are resampled.
Tensor repeated_by_weight(const Tensor& x, const Tensor& weights);

struct Duplicates {
  /// Whether equal rows are copies of one observation, being too many to be equal by chance.
  bool are_copies = false;
  double share = 0;         ///< Of the rows, that are copies of an earlier one.
  std::int64_t factor = 1;  ///< How many times the typical row occurs.
};

/// If the typical row is there several times over, takes that factor out of `x`.
Duplicates find_duplicates(Tensor& x, bool thins);

/// Indices of rows, each set in random order.
struct Split {
  Tensor training;
  Tensor validation;
};

/// Holds out about a tenth of the rows, and up to a fifth of a small table. With `keep_together`,
/// duplicate rows go all to training or all to validation, so that validation stays honest. With
/// `splits_common`, a row that is a large share of the table is on both sides, as new data has it.
Split split_rows(const Tensor& x, bool keep_together, Generator& generator,
                 bool splits_common = true);

}  // namespace ergon
