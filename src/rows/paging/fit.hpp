#pragma once

#include "rows/history/context.hpp"
#include "rows/history/order.hpp"
#include "rows/paging/pager.hpp"

namespace ergon {

/// To the training log, with any faults that it has. `evidence` is the model's of its ticks, and
/// `steps` are what each number's values are rounded to.
Pager fit_pager(const OrderedLog& log, const LogContext& past, const Symptoms::Evidence& evidence,
                const Tensor& steps);

}  // namespace ergon
