#pragma once

#include "sampling/sampler.hpp"

namespace ergon {

/// Langevin steps with a Metropolis test: exact, and its step adapts.
std::unique_ptr<Sampler> make_mala(const SamplerSettings& settings);

/// Langevin steps alone, at a fixed step h. On N(0, σ²) the variance is σ² / (1 − h / 2σ²).
std::unique_ptr<Sampler> make_unadjusted_langevin(const SamplerSettings& settings);

}  // namespace ergon
