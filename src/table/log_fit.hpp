#pragma once

#include "table/log_order.hpp"

namespace ergon {

// Fitting the linear context of a log, in closed form.

/// A log, as a context sees it.
struct LogRows {
  Tensor x;
  Tensor cells;
  Tensor memories;  ///< Before each row.
  Tensor steps;     ///< `[N, numbers]`: what each value was rounded to, in z.
};

/// The columns and the tracker. `levels` are all columns', and the first column is the time.
LogContext fit_tracking(const OrderedLog& log, const std::vector<std::string>& names,
                        const Levels& levels, std::vector<std::string>& notices);

LogRows follow(const LogContext& past, const OrderedLog& log);

/// To the `rows` that it lists.
Regression fit_regression(const LogContext& past, const LogRows& all, const Tensor& rows);

}  // namespace ergon
