#pragma once

#include "columns/transform_choice.hpp"

namespace ergon {

// Which rows a fit learns from, and how often each counts.

/// The square of a larger cell, summed over rows, could overflow.
inline constexpr double kLargestValue = 1e100;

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

/// The rows that have something in them, each as often as any `weights` say, less any wild cells.
Tensor usable_rows(const Tensor& rows, const std::vector<ColumnSpec>& columns,
                   const Tensor& weights, Notices& notices);

/// Throws if they are too few for a model.
void require_rows(const Tensor& x, std::string_view kind);

}  // namespace ergon
