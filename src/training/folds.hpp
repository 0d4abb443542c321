#pragma once

#include "core/tensor.hpp"
#include "ergon/summary.hpp"

namespace ergon {

/// Which rows train and which validate, as indices.
struct Folds {
  static constexpr std::int64_t kTimeBlocks = 8;

  /// Holds out about a tenth of the rows, and up to a fifth of a small table. Each set is in random
  /// order. If it `keeps_together` equal rows, they go all to one side, so that validation stays
  /// honest. With `splits_common`, a row that is a large share of the table is on both sides, as
  /// new data has it.
  static Folds at_random(const Tensor& x, bool keeps_together, Generator& generator,
                         bool splits_common = true);

  /// The block of each of so many rows that are in order of time.
  static Tensor time_blocks(std::int64_t rows) {
    return (kTimeBlocks * at::arange(rows)).floor_divide(rows);
  }
  /// Of the rows that it marks. Every fourth block validates, the last among them.
  static Folds in_time(const Tensor& is_usable);

  /// Of a value for each validation row, less any NaN. Its error allows for rows that are alike.
  [[nodiscard]] Estimate mean_of(const Tensor& all) const;

  Tensor training = {};
  Tensor validation = {};
  double worth = 1;  ///< Of a validation row, in independent ones.
  bool is_in_time = false;
};

}  // namespace ergon
