#pragma once

#include <cstdint>

namespace ergon {

/// The learning rate warms up, holds, then cools to zero. Cooling starts in time for the last
/// step, or sooner once the validation likelihood has stopped rising.
struct Schedule {
  std::int64_t last_step = 0;
  std::int64_t cooling_from = 0;
  std::int64_t patience = 0;  ///< The fewest steps without a gain that end a run; 0 for never.
  std::int64_t last_gain_step = 0;
  double last_gain_likelihood = -1e300;
  bool converged = false;

  static Schedule lasting(std::int64_t steps, std::int64_t patience);

  /// The share of the full learning rate for the update that follows `step` earlier ones.
  [[nodiscard]] double rate(std::int64_t step) const;

  /// The step at which to validate next. Checks are closer early, when small tables overfit.
  [[nodiscard]] std::int64_t next_check(std::int64_t step) const;

  void observe(std::int64_t step, double validation_likelihood);
};

}  // namespace ergon
