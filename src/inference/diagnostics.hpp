#pragma once

#include "core/deadline.hpp"
#include "ergon/summary.hpp"
#include "sampling/adaptation.hpp"

namespace ergon {

/// Split R-hat of each of Q quantities, from `[draws, chains, Q]`. It is infinite where it cannot
/// vouch for the chains: too few draws, a value that is not finite, or no movement at all.
Tensor split_r_hat(const Tensor& draws);

/// The effective sample size of each quantity over all chains, by Geyer's initial monotone
/// sequence. It is at most the number of draws, and 0 wherever R-hat is infinite.
Tensor effective_sample_size(const Tensor& draws);

/// Runs chains from the rows of `x`, which should be spread over every mode, and measures how well
/// they mix in each column and in the energy. The chains are cut short at the deadline.
ChainDiagnostics diagnose_chains(Sampler& sampler, const Target& target, const Tensor& x,
                                 Generator& generator, const Deadline& deadline = {});

}  // namespace ergon
