#pragma once

#include <torch/csrc/autograd/autograd.h>
#include <vector>

#include "ergon/options.hpp"
#include "training/serialiser.hpp"

namespace ergon {

/// How well the present weights fit. Higher is better.
struct Metrics {
  CurvePoint point;
  bool is_normalisable = false;  ///< Whether importance sampling alone pinned log Z down.
  /// The data's and the chains' mean energy a value, where no likelihood shows how far apart they
  /// are.
  std::optional<std::pair<double, double>> energies = std::nullopt;
};

/// Overfitting cannot cause such a fall in a row's likelihood, and a check's noise is far
/// smaller.
inline double divergence_threshold_for(std::int64_t columns) {
  return 1 + 0.25 * static_cast<double>(columns);
}

/// What goes with a set of weights, where an objective has chains.
struct ChainSnapshot {
  Tensor states = at::empty({0});
  double step_size = 0;
};

/// By autograd. It is zero for a parameter that `loss` does not use, and NaN if `loss` is not
/// finite.
inline std::vector<Tensor> gradient_of(const Tensor& loss, const std::vector<Tensor>& parameters) {
  auto gradient = torch::autograd::grad({loss}, parameters, {}, std::nullopt,
                                        /*create_graph=*/false, /*allow_unused=*/true);
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    if (!gradient[i].defined()) gradient[i] = at::zeros_like(parameters[i]);
  }
  gradient[0] = gradient[0] + 0 * loss.detach();
  return gradient;
}

/// What the trainer descends. In a team, each rank's has its own rows and chains.
class Objective {
 public:
  virtual ~Objective() = default;

  /// All of them are trained.
  [[nodiscard]] virtual std::vector<Tensor> parameters() const = 0;

  /// This step's estimate, for each parameter. It is not finite if training has diverged.
  virtual std::vector<Tensor> gradient(std::int64_t step, Generator& generator) = 0;
  [[nodiscard]] virtual Metrics measure(std::int64_t step) = 0;

  /// Before each update: the step at which the run is now planned to end.
  virtual void foresee(std::int64_t /*last_step*/) {}

  /// The share of the learning rate that suits its latest gradient.
  [[nodiscard]] virtual double pace() const { return 1; }

  /// The fall in the training metric that counts as divergence.
  [[nodiscard]] virtual double divergence_threshold() const = 0;

  /// A copy.
  [[nodiscard]] virtual ChainSnapshot snapshot_chains() const { return {}; }
  virtual void restore(const ChainSnapshot& /*state*/) {}
  virtual void describe(Check& /*check*/) const {}
  virtual void serialise(Serialiser& /*state*/) {}
};

}  // namespace ergon
