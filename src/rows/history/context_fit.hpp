#pragma once

#include "core/rows.hpp"
#include "optimise/ridge.hpp"
#include "rows/history/context.hpp"
#include "rows/history/order.hpp"

namespace ergon {

// Fitting the linear context of a log, in closed form.

/// `levels` are all columns', and the first column is the time.
LogColumns fit_columns(const Tensor& x, const std::vector<std::string>& names, const Levels& levels,
                       bool may_warp, Notices& notices);

/// `[N, numbers]`: what each value was rounded to, in z. A constant has a step of its own scale,
/// and so some noise.
Tensor rounding_steps(const LogColumns& columns, const Tensor& x);
/// The variance that those steps give.
inline Tensor noise_floors(const Tensor& steps) { return steps.square().mean(0) / 12 + 1e-10; }

/// Of each column's values that are not missing.
inline Tensor mean_square(const Tensor& values) { return values.square().nanmean(0).nan_to_num(0); }

/// All of a context but its totals and its regression. Its calendar is the one for held-out
/// periods, which `whole` must replace in the end.
struct Tracking {
  LogContext past;
  Calendar whole;
};
struct Extras {
  bool warps = true;
  bool clock = true;  ///< Totals, the calendar and the pace.
};
/// `x` has the ticks' cells.
Tracking fit_tracking(const OrderedLog& log, const Tensor& x, const std::vector<std::string>& names,
                      const Levels& levels, const Extras& extras, Notices& notices);

/// `floors` are the least variances of the residuals.
Regression fit_regression(const LogContext& past, const LogRows& rows, const Tensor& floors);

}  // namespace ergon
