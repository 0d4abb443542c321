#pragma once

#include "rows/history/order.hpp"

namespace ergon {

/// The hour, the day, the week and the year, if a log's times are on a clock.
std::vector<double> clock_periods(const OrderedLog& log);

/// The period with which some column of `[ticks, numbers]` values most clearly repeats, if any.
std::optional<double> find_period(const OrderedLog& log, const Tensor& values);

}  // namespace ergon
