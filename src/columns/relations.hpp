#pragma once

#include "columns/transform_choice.hpp"

namespace ergon {

// Columns that follow from others.

/// A column less the sum takes few values, or is small.
struct Relation {
  std::int64_t column = 0;
  LinearSum sum = {};
  std::int64_t decimals = 0;  ///< Of all of those columns.
};

/// Totals, which are a sum or difference of others but for a few fees; and dates that closely
/// follow an earlier date. No source follows from others itself.
std::vector<Relation> find_totals(const Tensor& sample, const std::vector<ColumnSpec>& columns,
                                  Encoding encoding);

/// Runs of neighbouring 0/1 columns that have exactly one 1 in each row, the commonest first.
std::vector<std::vector<std::int64_t>> find_one_hot_groups(const Tensor& x,
                                                           const std::vector<ColumnSpec>& columns);

/// Marks as `Collinear` each plain coordinate that is a linear function of earlier ones.
void find_collinear(const Tensor& sample, std::vector<Transform>& transforms);

/// Each of the `targets` that is all but a weighted sum of other numbers, and those numbers. A warp
/// would bend that line.
std::vector<std::int64_t> find_straight(const Tensor& sample,
                                        const std::vector<ColumnSpec>& columns,
                                        const Tensor& targets);

/// `[columns]`: whether each lies close to a straight line with some other.
Tensor follows_another(const Tensor& rows);

}  // namespace ergon
