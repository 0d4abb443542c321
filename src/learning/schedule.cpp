#include "learning/schedule.hpp"

#include <algorithm>

namespace ergon {
namespace {

constexpr double kWarmUpSteps = 20;
constexpr double kCoolingShare = 0.3;
constexpr double kSmallestGain = 0.002;  // Nats a row.

std::int64_t share_of(std::int64_t steps, double share) {
  return static_cast<std::int64_t>(static_cast<double>(steps) * share);
}

}  // namespace

Schedule Schedule::lasting(std::int64_t steps, std::int64_t patience) {
  return {
      .last_step = steps, .cooling_from = share_of(steps, 1 - kCoolingShare), .patience = patience};
}

double Schedule::rate(std::int64_t step) const {
  const double warming = static_cast<double>(step + 1) / kWarmUpSteps;
  const double cooling =
      static_cast<double>(last_step - step) / static_cast<double>(last_step - cooling_from);
  return std::min({warming, 1.0, cooling});
}

std::int64_t Schedule::next_check(std::int64_t step) const {
  return std::min(last_step, step + std::clamp<std::int64_t>(step / 8, 20, 200));
}

void Schedule::observe(std::int64_t step, double validation_likelihood) {
  if (validation_likelihood > last_gain_likelihood + kSmallestGain) {
    last_gain_likelihood = validation_likelihood;
    last_gain_step = step;
  }
  if (patience == 0 || step - last_gain_step < std::max(patience, step / 3)) return;
  converged = true;
  if (step < cooling_from) {
    cooling_from = step;
    last_step = std::min(last_step, step + share_of(step, kCoolingShare) + 1);
  }
}

}  // namespace ergon
