#pragma once

#include <functional>
#include <span>

#include "ergon/options.hpp"

namespace ergon {

/// A convex loss plus c1 ‖w‖₁ + c2 ‖w‖².
struct Penalised {
  /// Gives the loss, and writes its gradient.
  std::function<double(std::span<const double> w, std::span<double> gradient)> loss;
  Penalty penalty;

  /// Roughly how far each weight has to move, which preconditions the descent. It may be empty.
  std::vector<double> scales = {};

  [[nodiscard]] double penalty_at(std::span<const double> w) const;
  [[nodiscard]] double loss_at(std::span<const double> w) const;

  /// Is told of each step, and returns false to stop.
  using Observer =
      std::function<bool(std::int64_t step, double objective, std::span<const double> w)>;

  /// L-BFGS, in place. Records the steps and the reason for stopping.
  void minimise(std::span<double> w, std::int64_t most_steps, const Observer& go_on,
                Summary& summary) const;

  /// Judges a stochastic fit by how far exact steps from `w` lower the objective.
  void check(std::span<const double> w, Summary& summary) const;
};

}  // namespace ergon
