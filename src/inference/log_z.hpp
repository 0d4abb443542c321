#pragma once

#include "core/deadline.hpp"
#include "inference/log_weights.hpp"
#include "sampling/target.hpp"

// Estimates of log ∫ exp(−E). A row's log-weight is −E − log q, for a normalised proposal q.
namespace ergon {

/// Above this error, a stronger method is worth its time.
inline constexpr double kWantedLogZError = 0.02;

inline Estimate log_mean_weight(const Tensor& log_weights) {
  return log_mean_weight(to_vector(log_weights));
}

Estimate importance_sampling(const Target& target, const Density& proposal, std::int64_t draws,
                             Generator& generator);

/// Carries `chains` draws from the proposal to the target by MALA, through `temperatures` steps.
Estimate annealed_importance_sampling(const Target& target, Density& proposal, std::int64_t chains,
                                      std::int64_t temperatures, Generator& generator,
                                      const Deadline& deadline = {});

/// In one or two dimensions, for a density of about unit scale. The error compares two grids.
Estimate quadrature(const Target& target, std::int64_t dimension);

/// Bridge sampling, from the log-weights of the proposal's draws and of chains on the target.
/// Chains see mass that the proposal never reaches, which makes this a check on the others.
double bridge_sampling(const Tensor& proposal_log_weights, const Tensor& chain_log_weights);

/// Whether to trust an estimate. `check` is another, from chains on the target.
LogZ judge_log_z(const Estimate& estimate, const std::string& method, double check);

/// Withdraws trust if tempered chains that have mixed give another log Z.
void check_against_tempering(LogZ& log_z, const ChainDiagnostics& chains);

/// Picks the method, and judges the result. `chains` are states of chains on the target. Annealing
/// is cut down to what the deadline allows.
LogZ estimate_log_z(const Target& target, Density& proposal, const Tensor& chains,
                    Generator& generator, const Deadline& deadline = {});

}  // namespace ergon
