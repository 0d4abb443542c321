#pragma once

#include "rows/history/scan.hpp"

namespace ergon {

/// How a log's rows follow each other, in the units of its time column.
struct SamplingInterval {
  static constexpr std::int64_t kMostSkipped = 10;
  static constexpr double kWeek = 7 * 86400;

  double usual_step = 1;
  double late_step = 1.5;    ///< A longer one has skipped rows.
  double longest_step = 10;  ///< A longer one is a gap.
  bool is_in_seconds = false;

  /// With its unit, if that is known.
  [[nodiscard]] std::string spell(double step) const;

  /// Whether each row must do without the past. A time that is NaN follows on.
  [[nodiscard]] Tensor restarts(const Tensor& steps) const {
    return (steps < 0) | (steps > longest_step);
  }
  /// How many rows to pass as if all their cells were missing, before one that comes late.
  [[nodiscard]] Tensor skipped(const Tensor& steps) const {
    return at::where((steps > late_step) & ~restarts(steps),
                     (steps / usual_step - 0.5).clamp_max(kMostSkipped).floor(), 0.0);
  }
  /// Of the ticks that each step is divided into.
  [[nodiscard]] Tensor paces(const Tensor& steps) const {
    return at::where((steps > 0) & ~restarts(steps), steps / usual_step / (1 + skipped(steps)),
                     1.0);
  }

  /// Of rows that came after `[N]` steps. `rows` gets the one that each tick leads up to.
  [[nodiscard]] Ticks ticks(const Tensor& x, const Tensor& steps, Tensor& rows) const;
};

}  // namespace ergon
