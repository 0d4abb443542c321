#pragma once

#include "rows/history/scan.hpp"

namespace ergon {

/// The numbers of a log that add something up, such as a meter's reading. A model sees what each
/// gains in a usual step.
struct Totals {
  Tensor places = at::empty({0}, at::kLong);   ///< In a row.
  Tensor steps = at::empty({0}, at::kDouble);  ///< What they are rounded to.
  Tensor is_timed = steps.clone();  ///< 1 if it gains with the time, and 0 if with each row.
  /// A fall to this or less is a restart, whose gain is not known.
  Tensor restarts = steps.clone();

  /// `numbers` are the places of the columns that may be totals.
  static Totals fit(const Ticks& ticks, const Tensor& numbers);

  struct Gains {
    Tensor x;      ///< With a gain in each total's place.
    Tensor spans;  ///< `[N, totals]`: over how many steps.
  };
  [[nodiscard]] Gains gains(const Ticks& ticks, Scan& scan) const;

  [[nodiscard]] Tensor start() const;
  [[nodiscard]] Tensor step(const Tensor& state, const Tensor& inputs) const;
};

}  // namespace ergon
