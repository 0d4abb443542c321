#include "training/schedule.hpp"

#include <algorithm>
#include <cmath>

namespace ergon {
namespace {

constexpr double kWarmUpSteps = 20;

}  // namespace

Schedule::Schedule(std::int64_t step_limit, std::int64_t patience, double smallest_gain)
    : step_limit_(step_limit), patience_(patience), smallest_gain_(smallest_gain) {}

Schedule Schedule::cooling_for(double share) const {
  auto schedule = *this;
  schedule.cooling_share_ = share;
  return schedule;
}

std::int64_t Schedule::last_step() const { return std::min(step_limit_, timed_step_); }

StopReason Schedule::stop_reason() const {
  if (timed_step_ < step_limit_) return StopReason::time_limit;
  return converged_ ? StopReason::converged : StopReason::step_limit;
}

double Schedule::rate(std::int64_t step) const {
  const double warming = static_cast<double>(step + 1) / kWarmUpSteps;
  const double left = 1 - static_cast<double>(step) / static_cast<double>(last_step());
  return std::min({warming, 1.0, left / cooling_share_});
}

std::int64_t Schedule::next_check(std::int64_t step) {
  return step + std::clamp<std::int64_t>(step / 8, 20, 200);
}

void Schedule::observe(std::int64_t step, double validation_likelihood) {
  if (validation_likelihood > last_gain_likelihood_ + smallest_gain_) {
    last_gain_likelihood_ = validation_likelihood;
    last_gain_step_ = step;
  }
  if (patience_ == 0 || converged_ || step - last_gain_step_ < std::max(patience_, step / 3))
    return;
  converged_ = true;
  step_limit_ = std::min<std::int64_t>(
      step_limit_, std::llround(static_cast<double>(step) / (1 - cooling_share_)));
}

void Schedule::abandon(std::int64_t step) {
  if (patience_ == 0) return;
  converged_ = true;
  step_limit_ = std::min(step_limit_, step);
}

void Schedule::serialise(Serialiser& state) {
  state.serialise_value("converged", converged_);
  // Otherwise the limit is the resumed run's own, which a time limit may have lifted.
  if (converged_) state.serialise_value("step_limit", step_limit_);
  state.serialise_value("last_gain_step", last_gain_step_);
  state.serialise_value("last_gain_likelihood", last_gain_likelihood_);
}

}  // namespace ergon
