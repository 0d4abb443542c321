#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "ergon/summary.hpp"

namespace ergon {

struct Minimisation {
  /// Gives the smooth part of the objective at x, and writes its gradient.
  std::function<double(std::span<const double> x, std::span<double> gradient)> evaluate;

  /// Called after each iteration, whose point was the last to be evaluated, with the whole
  /// objective. Gives the reason to stop, if there is one.
  std::function<std::optional<StopReason>(std::span<const double> x, double objective)> judge;

  int memory = 10;
};

/// L-BFGS, from `x` and in place. Gives the judge's reason, or
/// nothing if it ended because no step could lower the objective.
std::optional<StopReason> minimise(std::span<double> x, const Minimisation& problem);

/// The same with Σ weights[i] · |x[i]| added to the objective.
std::optional<StopReason> minimise_with_l1(std::span<double> x, std::span<const double> weights,
                                           const Minimisation& problem);

}  // namespace ergon
