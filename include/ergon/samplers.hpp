#pragma once

#include <ATen/core/Tensor.h>

#include "ergon/options.hpp"

namespace ergon {

/// Maps `[N, D]` rows to their `[N]` energies, −log p up to a constant, differentiably. Each
/// depends on its own row alone. One that is not finite means a probability of zero.
using Energy = std::function<at::Tensor(const at::Tensor&)>;

struct SampleOptions {
  /// Or "tempered" for separate modes, "hmc", "mala", "underdamped" or "ula". The last two are
  /// biased.
  std::string sampler = "nuts";
  std::int64_t draws = 1000;     ///< For each chain.
  std::int64_t warm_up = 1000;   ///< Transitions before those, which tune the sampler.
  std::int64_t chain_steps = 8;  ///< In each transition. "nuts" chooses its own.
  std::optional<double> step_size = std::nullopt;  ///< A fixed step; else all but "ula" adapt it.
  /// Tempering starts from a Gaussian of this deviation about the starts' mean. It finds the modes
  /// that this covers.
  double spread = 10;
  std::uint64_t seed = 0;
  ProgressCallback progress = nullptr;  ///< Stopping throws.
};

struct Samples {
  at::Tensor draws;     ///< `[draws, chains, D]`
  at::Tensor energies;  ///< `[draws, chains]`
  ChainDiagnostics chains;
  Notices notices = {};  ///< Reasons to doubt the draws.
};

/// Runs a Markov chain on exp(−energy) from each of the `[chains, D]` starts, in their type and on
/// their device. Four chains that start far apart are a good check on each other.
[[nodiscard]] Samples draw_samples(const Energy& energy, const at::Tensor& starts,
                                   const SampleOptions& options = {});

}  // namespace ergon
