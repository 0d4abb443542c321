#pragma once

#include <cmath>

#include "io/cells/dates.hpp"

namespace ergon::io {

/// Turns a log's stamps into times in turn. One with no date goes round at midnight.
class Clock {
 public:
  /// Only the steps matter, so it goes on from the last time if the order has changed.
  double read(const Stamp& stamp, DateOrder order) {
    const double now = stamp.in(order)-stamp.offset.value_or(0);
    const double before = last_ ? last_->in(order)-last_->offset.value_or(0) : NAN;
    const double step =
        stamp.period > 0 ? std::remainder(now - before, stamp.period) : now - before;
    const bool is_as_written = std::isnan(before) || (before == time_ && step == now - before);
    resume(stamp, is_as_written ? now : time_ + step);
    return time_;
  }

  void resume(const Stamp& stamp, double time) {
    last_ = stamp;
    time_ = time;
  }

 private:
  std::optional<Stamp> last_;
  double time_ = 0;
};

}  // namespace ergon::io
