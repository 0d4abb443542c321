#pragma once

#include <algorithm>
#include <cmath>

#include "sampling/sampler.hpp"

namespace ergon {

/// Lengthens the step if too many proposals were accepted, and shortens it if too few.
inline void adapt(Tuning& tuning, const StepInfo& info) {
  if (tuning.adaptation_rate == 0) return;
  const double factor =
      std::exp(tuning.adaptation_rate * (info.acceptance - tuning.target_acceptance));
  tuning.step_size = std::clamp(tuning.step_size * factor, 1e-12, 1e12);
}

/// Takes `steps` steps, adapting after each. Returns the last one's info.
inline StepInfo warm_up(Sampler& sampler, const Target& target, ChainState& state,
                        std::int64_t steps, Generator& generator) {
  StepInfo info;
  for (std::int64_t i = 0; i < steps; ++i)
    adapt(sampler.tuning(), info = sampler.step(target, state, generator));
  return info;
}

}  // namespace ergon
