#pragma once

#include "rows/history/model.hpp"

namespace ergon {

/// A log's rows, one series after another and each in the order of its time.
struct OrderedLog {
  Tensor x;
  std::vector<std::int64_t> series;  ///< Numbered from 0.
  /// Likewise each row's stretch, which has no gap or restart in it.
  std::vector<std::int64_t> stretches;
  SamplingInterval interval;
};

/// The first column of `x` is the time, which messages call `name`. `series` may be undefined. A
/// very long log is thinned to stretches from all over it.
OrderedLog order_log(const Tensor& x, const Tensor& series, const std::string& name, bool is_date,
                     Notices& notices);

/// Faults in the training rows would pass for healthy. Takes them out of `log.x`: lone spikes, and
/// a few stretches in which a number sits far from where it does before and after. Marks the rows
/// of those stretches.
Tensor hide_suspects(OrderedLog& log, const Tensor& numbers, const std::vector<std::string>& names,
                     Notices& notices);

}  // namespace ergon
