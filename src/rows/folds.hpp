#pragma once

#include "core/tensor.hpp"
#include "ergon/summary.hpp"

namespace ergon {

/// Training rows in random order, of which the first validate. Those are a run for each member, and
/// member m learns from all rows but runs m and m + 1. So every row is learnt from, and each
/// validation row is new to two members, whose mean stands in for the whole model.
struct DealtRows {
  static constexpr std::int64_t kMembers = 6;

  DealtRows() = default;
  /// If equal rows `are_copies` of one observation, they stand together and in one run. Throws if
  /// the rows are too few.
  DealtRows(const Tensor& rows, bool are_copies, Generator& generator);

  Tensor x;
  Tensor firsts;  ///< The index of each row that is no copy of the one before.
  Tensor starts;  ///< `[kMembers + 1]`: of each run, and of the rest.
  Tensor judged;  ///< The indices of the validation rows: all of the runs', unless copies are many.
  double worth = 1;  ///< Of a validation row, in independent ones.

  [[nodiscard]] std::int64_t distinct() const { return firsts.numel(); }
  [[nodiscard]] double independent() const { return worth * static_cast<double>(judged.numel()); }
  [[nodiscard]] Tensor validation() const { return x.index_select(0, judged); }
  /// `[validation rows, kMembers]`
  [[nodiscard]] Tensor log_shares() const;
  /// `[kMembers, count]` indices of rows that each may learn from.
  [[nodiscard]] Tensor draw(std::int64_t count, Generator& generator) const;

  /// Of a value for each validation row, less any NaN.
  [[nodiscard]] Estimate mean_of(const Tensor& all) const;
};

}  // namespace ergon
