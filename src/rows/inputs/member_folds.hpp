#pragma once

#include "training/folds.hpp"

namespace ergon {

/// Training rows in random order, of which the first validate. Those are a run for each member, and
/// member m learns from all rows but runs m and m + 1. So every row is learnt from, and each
/// validation row is new to two members, whose mean stands in for the whole model.
struct MemberFolds : Folds {
  static constexpr std::int64_t kMembers = 6;
  static constexpr std::int64_t kFewestGroups = 8;

  MemberFolds() = default;
  /// In the order of their `keys`. Throws if the rows are too few.
  /// Rows of one key are copies, unless they are `grouped`. It `validates_few` for a model that
  /// learns from none of those.
  MemberFolds(const Tensor& rows, const Tensor& keys, bool grouped = false,
              bool validates_few = false);
  /// If equal rows `are_copies` of one observation, they have one key, and so stand in one run.
  static Tensor random_keys(const Tensor& rows, bool are_copies, Generator& generator);

  Tensor x;
  Tensor firsts;  ///< The index of each row that has another key than the one before.
  Tensor starts;  ///< `[kMembers + 1]`: of each run, and of the rest.
  bool is_grouped = false;

  [[nodiscard]] std::int64_t distinct() const { return is_grouped ? x.size(0) : firsts.numel(); }
  [[nodiscard]] double independent() const {
    return worth * static_cast<double>(validation.numel());
  }
  [[nodiscard]] Tensor validation_rows() const { return x.index_select(0, validation); }
  /// `[validation rows, kMembers]`
  [[nodiscard]] Tensor log_shares() const;
  /// `[kMembers, count]` indices of rows that each may learn from.
  [[nodiscard]] Tensor draw(std::int64_t count, Generator& generator) const;
};

}  // namespace ergon
