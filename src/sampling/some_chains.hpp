#pragma once

#include "sampling/sampler.hpp"

namespace ergon {

/// Gives `local` only the first `share` of the chains, for an energy whose gradient costs far more
/// than a jump does. It is for use under `with_jumps`, which moves them all.
std::unique_ptr<Sampler> on_some_chains(std::unique_ptr<Sampler> local, double share);

}  // namespace ergon
