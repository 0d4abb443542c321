#pragma once

#include "rows/history/interval.hpp"

namespace ergon {

/// A log's rows, one series after another and each in the order of its time.
struct OrderedLog {
  Ticks ticks;
  std::vector<std::int64_t> series;  ///< Each tick's, numbered from 0.
  /// Likewise its stretch, which has no gap or restart in it.
  std::vector<std::int64_t> stretches;
  SamplingInterval interval;
  double mean_step = 1;  ///< The usual one, unless the times are uneven.

  /// For stages that follow the log.
  [[nodiscard]] SeriesScan scan() const {
    SeriesScan fresh;
    fresh.begin(std::vector<std::int64_t>(series.size()));
    return fresh;
  }
};

/// The first column of `x` is the time, which messages call `name`. `series` may be undefined. A
/// very long log is thinned to stretches from all over it.
OrderedLog order_log(const Tensor& x, const Tensor& series, const std::string& name, bool is_date,
                     Notices& notices);

}  // namespace ergon
