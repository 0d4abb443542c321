#pragma once

#include "ergon/summary.hpp"
#include "graphical/exact/junction_tree.hpp"
#include "graphical/exact/log_linear.hpp"

// Exact fits of a log-linear model. Without a prior, its maximum is where the margins match.
namespace ergon::graphs {

struct MarginProblem {
  const LogLinear* terms = nullptr;
  JunctionTree* tree = nullptr;
  Tables margins;    ///< The data's, as shares.
  double ridge = 0;  ///< The objective is the mean −log-likelihood plus ridge · ½‖effects‖².
  std::int64_t most_steps = 0;
  /// Told each step's mean log-likelihood. Returns false to stop.
  std::function<bool(std::int64_t step, double log_likelihood)> go_on;
};

/// The largest gap that is not worth a word.
inline constexpr double kCloseMargins = 1e-6;

struct MarginFit {
  Tables tables;  ///< Without a prior, −∞ wherever the data's margin is empty.
  std::int64_t steps = 0;
  StopReason stop_reason = StopReason::converged;
  double gap = 0;  ///< The largest relative error left in a margin.
};

MarginFit fit_by_lbfgs(const MarginProblem& problem);

/// Iterative proportional fitting, which takes no prior. A step is a pass over all the cliques.
MarginFit fit_proportionally(const MarginProblem& problem);

/// Σ margins · tables, with 0 · −∞ = 0: the data's mean log-likelihood plus log Z.
double mean_score(const Tables& margins, const Tables& tables);

}  // namespace ergon::graphs
