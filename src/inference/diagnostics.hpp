#pragma once

#include "core/tensor.hpp"
#include "ergon/summary.hpp"

// These take `[draws, chains, Q]`: Q quantities along each chain.
namespace ergon {

/// Split R-hat of each quantity. It is infinite where it cannot vouch for the chains: too few
/// draws, a value that is not finite, or no movement at all.
Tensor split_r_hat(const Tensor& draws);

/// The effective sample size of each quantity over all chains, by Geyer's initial monotone
/// sequence. It is at most `most` times the number of draws, and 0 wherever R-hat is infinite.
Tensor effective_sample_size(const Tensor& draws, double most = 1);

/// Sets each kind of R-hat and effective sample size to the worst over the quantities.
void measure_mixing(const Tensor& draws, ChainDiagnostics& chains);

/// What `mixed` goes by: the rank-normalised R-hat, or the plain one in a model that has no other.
inline double judged_r_hat(const ChainDiagnostics& chains) {
  return chains.rank_r_hat > 0 ? chains.rank_r_hat : chains.r_hat;
}

/// Of two runs: the worse of each figure, and all of their divergences.
ChainDiagnostics worst_of(const ChainDiagnostics& a, const ChainDiagnostics& b);

/// What a sampler's own figures give reason to doubt, as sentences.
Notices sampler_doubts(const ChainDiagnostics& chains);

}  // namespace ergon
