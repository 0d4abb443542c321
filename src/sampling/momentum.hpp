#pragma once

#include "sampling/sampler.hpp"

namespace ergon {

/// Leapfrog steps from a fresh momentum, and a Metropolis test: exact.
std::unique_ptr<Sampler> make_hmc(const SamplerSettings& settings);

/// BAOAB steps with friction, and no test. Its step adapts to an energy error for each dimension,
/// so it does not shrink as they grow in number. On a Gaussian it has almost no bias.
std::unique_ptr<Sampler> make_underdamped_langevin(const SamplerSettings& settings);

}  // namespace ergon
