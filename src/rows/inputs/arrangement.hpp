#pragma once

#include "rows/inputs/model.hpp"

// Whether a predictor's rows are ordered in time, or come in groups.
namespace ergon {

struct Arrangement {
  /// A row's time is a weighted sum of these columns, such as a year's and a month's.
  std::vector<std::int64_t> clock = {};
  std::vector<double> weights = {};
  bool is_in_file_order = false;  ///< With no clock.

  std::string group_name = {};
  /// The input that has each row's group as its level, if any does. The model then knows a group
  /// that it has seen.
  std::int64_t group_input = -1;

  [[nodiscard]] bool is_ordered() const { return is_in_file_order || !clock.empty(); }
  /// `[N]`, for an order.
  [[nodiscard]] Tensor times(const Tensor& x) const;
  /// The columns that later rows pass by nature.
  [[nodiscard]] std::vector<std::int64_t> calendar(const std::vector<ColumnSpec>& columns) const;
  /// `[any, columns]` booleans: ever larger sets of those. By them a model may know what happened
  /// on a day of training, which is no guide to a later one.
  [[nodiscard]] Tensor forgettable(const std::vector<ColumnSpec>& columns) const;
};

/// What the options say, or else the `inputs`' names and values. `x` is in the order of the file.
Arrangement find_arrangement(const Tensor& x, const std::vector<ColumnSpec>& columns,
                             const Predictor& model, const TrainOptions& options);

/// Orders it if the model errs alike on rows that follow each other in `x`, unless they are of one
/// of any `groups`.
void find_order_in_residuals(Arrangement& arrangement, const Predictor& model, const Tensor& x,
                             const Tensor& groups);

}  // namespace ergon
