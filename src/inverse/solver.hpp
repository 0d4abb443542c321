#pragma once

#include "core/options.hpp"
#include "inverse/misfit.hpp"
#include "optimise/minimiser.hpp"

// What the solvers for rows and for images share.
namespace ergon {

/// Transitions that tune a mass matrix or a ladder of temperatures.
inline constexpr std::int64_t kLongWarmUp = 150;

void check_solve(const SolveOptions& options);

/// With the method and the steps that `options` has.
MinimiserSettings as_chosen(MinimiserSettings settings, const SolveOptions& options);

/// Draws of n problems' posteriors.
class Draws {
 public:
  /// Past `most_values`, intervals come from thinned draws.
  Draws(std::int64_t problems, std::int64_t planned, std::int64_t most_values)
      : problems_(problems), planned_(planned), most_values_(most_values) {}

  /// One draw of each chain, as `[chains × n, D]`, with their energies.
  void add(const Tensor& x, const Tensor& energy);

  /// Sets the estimate, the deviation, the interval and the draws, as `[n, D]`, and the
  /// diagnostics.
  void summarise(double level, Solution& solution) const;

 private:
  std::int64_t problems_;
  std::int64_t planned_;
  std::int64_t most_values_;
  Tensor origin_;  // The sums are about the first draw, so that nothing cancels.
  Tensor sums_;
  Tensor squares_;
  std::vector<Tensor> kept_;
  std::vector<Tensor> watched_;  // A few of the values, and the energy.
};

/// Adds notices about how far to trust it, and throws if it is not finite.
void judge(Solution& solution);

}  // namespace ergon
