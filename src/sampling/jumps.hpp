#pragma once

#include "sampling/sampler.hpp"

namespace ergon {

/// Makes Metropolis-corrected independent proposals, and returns the share that were accepted.
/// Local steps cannot cross between separated modes; these set the modes' weights.
double jump(const Target& target, const Density& proposal, std::int64_t jumps, Tensor& x,
            Generator& generator);

/// Starts each of `local`'s steps with those.
std::unique_ptr<Sampler> with_jumps(std::unique_ptr<Sampler> local,
                                    std::shared_ptr<const Density> proposal, std::int64_t jumps);

}  // namespace ergon
