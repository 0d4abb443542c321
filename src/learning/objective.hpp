#pragma once

#include <vector>

#include "ergon/options.hpp"
#include "learning/state.hpp"

namespace ergon {

/// How well the present weights fit. Higher is better.
struct Reading {
  CurvePoint point;
  bool is_sure = false;  ///< Whether importance sampling alone pinned log Z down.
};

/// What goes with a set of weights, where an objective has chains.
struct ChainState {
  Tensor states = at::empty({0});
  std::vector<double> tuning = {};
};

/// What the trainer descends.
class Objective {
 public:
  virtual ~Objective() = default;

  [[nodiscard]] virtual std::vector<Tensor> parameters() const = 0;

  /// A scalar whose gradient is this step's estimate. It is not finite if training has diverged.
  virtual Tensor loss(std::int64_t step, Generator& generator) = 0;
  [[nodiscard]] virtual Reading measure(std::int64_t step) = 0;

  /// The fall in the training reading that counts as divergence.
  [[nodiscard]] virtual double divergent_fall() const = 0;

  /// A copy.
  [[nodiscard]] virtual ChainState chain_state() const { return {}; }
  virtual void restore(const ChainState& /*state*/) {}
  virtual void describe(Check& /*check*/) const {}
  virtual void exchange(State& /*state*/) {}
};

}  // namespace ergon
