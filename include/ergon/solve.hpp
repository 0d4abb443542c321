#pragma once

#include "ergon/image.hpp"
#include "ergon/model.hpp"

namespace ergon {

/// Maps a batch of unknowns to a batch of measurements, differentiably. The unknowns are `[N, D]`
/// float64 rows, or `[N, C, H, W]` float32 images.
using Operator = std::function<at::Tensor(const at::Tensor&)>;

/// observed = forward(x) + Gaussian noise, or Poisson counts of it.
struct InverseProblem {
  /// For a table's model, `[N, M]`: a row for each problem. For an image, one measurement of any
  /// shape. NaN is a value that was not measured. It is complex if the operator's result is.
  at::Tensor observed;
  Operator forward = nullptr;  ///< The identity if null.

  // Set one of these three.
  std::optional<double> noise = std::nullopt;  ///< A standard deviation.
  at::Tensor deviations = {};                  ///< One for each value of a measurement.
  at::Tensor covariance = {};                  ///< `[M, M]`

  /// An unknown image's C, H and W, if not the measurement's.
  std::vector<std::int64_t> shape = {};

  /// In place of those three: the observation is counts, whose means are this times forward(x).
  std::optional<double> peak = std::nullopt;
};

struct SolveOptions {
  /// Of the prior's energy. By default it is 1, except for an image's MAP and its annealed
  /// posterior, where it is the weight that was fitted for each noise level.
  std::optional<double> prior_weight = std::nullopt;
  std::string method = "lbfgs";  ///< For the MAP; or "gradient".
  std::int64_t steps = 2000;     ///< The most iterations for the MAP.

  bool posterior = false;  ///< Whether to sample, and not only find the MAP.
  std::optional<std::string> sampler = std::nullopt;  ///< As in `TrainOptions`, or "annealed".
  std::optional<std::int64_t> draws = std::nullopt;   ///< For each chain.
  double level = 0.9;                                 ///< The probability that an interval holds.

  std::uint64_t seed = 0;
  /// Stopping keeps an image's work so far. For rows it throws.
  ProgressCallback progress = nullptr;
};

/// Its tensors are `[N, D]` or `[C, H, W]`.
struct Solution {
  at::Tensor estimate;  ///< The MAP, or the posterior mean.
  double prior_weight = 1;
  std::int64_t steps = 0;
  StopReason stop_reason = StopReason::converged;
  double objective = 0;  ///< The misfit plus the weighted energy at the MAP, summed over any rows.
  double misfit = 0;     ///< The estimate's mean squared residual, in units of the noise.

  // Only for a posterior.
  at::Tensor deviation = {};
  at::Tensor low = {};
  at::Tensor high = {};
  at::Tensor draws = {};  ///< Along a first axis; thinned to at most 2²⁷ values.
  ChainDiagnostics chains = {};

  Notices notices = {};
  /// False under an energy with noise levels. That finds no MAP, and its estimate is always a mean
  /// of draws.
  bool found_map = true;
  bool annealed = false;  ///< If so, each draw is a fresh one, and there are no chains to mix.
};

/// Finds the likeliest unknown under the prior and the noise, or samples its posterior. Every
/// column of a table's model must be continuous.
[[nodiscard]] Solution solve(const Model& prior, const InverseProblem& problem,
                             const SolveOptions& options = {});
[[nodiscard]] Solution solve(const ImagePrior& prior, const InverseProblem& problem,
                             const SolveOptions& options = {});

}  // namespace ergon
