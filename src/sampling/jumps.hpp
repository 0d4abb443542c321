#pragma once

#include "density/gaussian_mixture.hpp"
#include "sampling/sampler.hpp"

namespace ergon {

/// Starts each of `local`'s transitions with `jumps` Metropolis-corrected independent proposals.
/// Local steps cannot cross between separated modes; these set the modes' weights.
std::unique_ptr<Sampler> with_jumps(std::unique_ptr<Sampler> local,
                                    std::shared_ptr<GaussianMixture> proposal, std::int64_t jumps);

}  // namespace ergon
