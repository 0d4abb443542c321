#pragma once

#include "optimise/ridge.hpp"
#include "rows/history/order.hpp"

namespace ergon {

// Fitting the linear context of a log, in closed form.

/// A log, as a context sees it.
struct LogRows {
  Tensor x;
  Tensor cells;
  Tensor memories;  ///< Before each row.
  Tensor steps;     ///< `[N, numbers]`: what each value was rounded to, in z.
};

/// `levels` are all columns', and the first column is the time.
LogColumns fit_columns(const Tensor& x, const std::vector<std::string>& names, const Levels& levels,
                       bool may_warp, Notices& notices);

/// `LogRows::steps`. A constant has a step of its own scale, and so some noise.
Tensor rounding_steps(const LogColumns& columns, const Tensor& x);
/// The variance that those steps give.
inline Tensor noise_floors(const Tensor& steps) { return steps.square().mean(0) / 12 + 1e-10; }

/// Of each column's values that are not missing.
inline Tensor mean_square(const Tensor& values) { return values.square().nanmean(0).nan_to_num(0); }

/// The columns and the filter.
LogContext fit_tracking(const OrderedLog& log, const std::vector<std::string>& names,
                        const Levels& levels, bool may_warp, Notices& notices);

LogRows follow(const LogContext& past, const OrderedLog& log);

/// To the `rows` that it lists.
Regression fit_regression(const LogContext& past, const LogRows& all, const Tensor& rows);

}  // namespace ergon
