#pragma once

#include "core/rows.hpp"
#include "optimise/ridge.hpp"
#include "rows/history/context.hpp"
#include "rows/history/order.hpp"

namespace ergon {

// Fitting the linear context of a log, in closed form.

/// The ticks' cells `x`, less what recurs at the same time, which is neither a fault nor a long
/// tail. A time that is always restless is calmed likewise. `numbers` are the places to adjust.
Tensor unseasoned(const OrderedLog& log, const Tensor& x, const Tensor& numbers);

/// Faults in the training rows would pass for healthy.
struct Suspects {
  /// Lone spikes, and a few stretches in which a number sits far from where it does before and
  /// after.
  Tensor cells;
  Tensor is_lasting;  ///< Marks the ticks of those stretches.
};
/// `x` is unseasoned.
Suspects find_suspects(const OrderedLog& log, const Tensor& x, const Tensor& numbers,
                       const std::vector<std::string>& names, Notices& notices);

/// `levels` are all columns', and the first column is the time. A number is warped only if its
/// `unseasoned` cells call for that too, and none is if those are undefined.
LogColumns fit_columns(const Tensor& x, const std::vector<std::string>& names, const Levels& levels,
                       const Tensor& unseasoned, Notices& notices);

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
  Tensor unseasoned;  ///< As for `fit_columns`.
  bool clock = true;  ///< Totals, the calendar and the pace.
};
/// `x` has the ticks' cells.
Tracking fit_tracking(const OrderedLog& log, const Tensor& x, const std::vector<std::string>& names,
                      const Levels& levels, const Extras& extras, Notices& notices);

/// `floors` are the least variances of the residuals.
Regression fit_regression(const LogContext& past, const LogRows& rows, const Tensor& floors);

}  // namespace ergon
