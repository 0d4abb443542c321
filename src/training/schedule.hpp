#pragma once

#include <cstdint>

#include "ergon/summary.hpp"
#include "training/serialiser.hpp"

namespace ergon {

/// The learning rate warms up, holds, then cools to zero. Cooling starts in time for the last step
/// that the step limit or the clock allows, or sooner once the validation likelihood stops rising.
class Schedule {
 public:
  static constexpr double kSmallestGain = 0.002;  ///< Nats a row.

  /// `patience` is the fewest steps without a gain that end a run; 0 for never.
  Schedule(std::int64_t step_limit, std::int64_t patience, double smallest_gain = kSmallestGain);

  /// With the last `share` of the steps for cooling, in place of a quarter.
  [[nodiscard]] Schedule cooling_for(double share) const;

  [[nodiscard]] std::int64_t last_step() const;
  [[nodiscard]] StopReason stop_reason() const;

  /// The share of the full learning rate for the update that follows `step` earlier ones.
  [[nodiscard]] double rate(std::int64_t step) const;

  /// The step at which to validate next. Checks are closer early, when small tables overfit.
  [[nodiscard]] static std::int64_t next_check(std::int64_t step);

  void observe(std::int64_t step, double validation_likelihood);

  /// The weights only overfit from here, so cooling would be wasted.
  void abandon(std::int64_t step);

  /// Gives training its patience anew.
  void restart(std::int64_t step) { last_gain_step_ = step; }

  /// The clock allows no step past this one.
  void end_by(std::int64_t step) { timed_step_ = step; }

  void serialise(Serialiser& state);

 private:
  std::int64_t step_limit_;
  std::int64_t patience_;
  double smallest_gain_;
  double cooling_share_ = 0.25;
  std::int64_t timed_step_ = INT64_MAX;
  std::int64_t last_gain_step_ = 0;
  double last_gain_likelihood_ = -1e300;
  bool converged_ = false;
};

}  // namespace ergon
