#pragma once

#include "rows/history/scan.hpp"

namespace ergon {

/// What recurs at the same time. Each cycle has a table, with a line for each slice of its period.
///
/// The clock sets the phase of a day or a week. A machine's own cycle may slip, or begin anywhere
/// after a gap. So the last cycle may be tracked: it takes the phase that fits the log best.
struct Calendar {
  /// The columns of `cycles`. A table may hold several periods, one after another.
  enum Field : std::uint8_t { kPeriod, kOrigin, kSlices, kFirstLine, kLines, kFields };

  Tensor cycles = at::empty({0, kFields}, at::kDouble);
  // `[lines, numbers]`
  Tensor means = at::empty({0}, at::kDouble);  ///< What each adds to z.
  Tensor spreads = means.clone();              ///< What it multiplies the noise by.
  /// Empty unless a cycle is tracked: the number that shows it best, and how much less another
  /// phase's squared errors must be to take over.
  Tensor lead = means.clone();
  Tensor doubts = means.clone();  ///< What the noise is multiplied by until the phase is known.

  [[nodiscard]] bool empty() const { return cycles.size(0) == 0; }

  [[nodiscard]] bool spans_days() const {
    return (cycles.select(1, kPeriod) > 86400).any().item<bool>();
  }

  struct Season {
    Tensor offsets;   ///< `[N, numbers]`
    Tensor spreads;   ///< Likewise.
    Tensor features;  ///< The sine and cosine of each phase, for a network.
  };
  /// `z` has the ticks' numbers.
  [[nodiscard]] Season season(const Ticks& ticks, const Tensor& z, Scan& scan) const;
  /// `times` and `slips` are `[N, 1]`. The last cycle is so many slices further on.
  [[nodiscard]] Season season_at(const Tensor& times, const Tensor& slips) const;

  // The tracker's.
  [[nodiscard]] Tensor start() const;
  [[nodiscard]] Tensor step(const Tensor& state, const Tensor& inputs) const;
};

/// A calendar, and the same for the rows that it was fitted to: there each period gets the table of
/// the other periods.
struct FittedCalendar {
  Calendar whole;
  Calendar held_out;
  /// Each period, and `[numbers]` marks of those that follow it.
  std::vector<std::pair<double, Tensor>> followers = {};
};

struct OrderedLog;
/// `z` is `[ticks, numbers]`.
FittedCalendar fit_calendar(const OrderedLog& log, const Tensor& z);

}  // namespace ergon
