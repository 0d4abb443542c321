#pragma once

#include "core/deadline.hpp"
#include "ergon/samplers.hpp"
#include "sampling/sampler.hpp"

namespace ergon {

/// The defaults suit a check of a model's training chains.
struct ChainPlan {
  std::int64_t warm_up = 40;
  std::int64_t draws = 300;             ///< For each chain.
  std::int64_t thinning = 1;            ///< Transitions for each draw.
  Deadline deadline = {};               ///< The chains are cut short there.
  ProgressCallback progress = nullptr;  ///< Stopping throws.
};

/// Runs chains from the rows of `x`, which should be spread over every mode, and measures how well
/// they mix in each column and in the energy.
Samples run_chains(Sampler& sampler, const Target& target, const Tensor& x, Generator& generator,
                   const ChainPlan& plan = {});

}  // namespace ergon
