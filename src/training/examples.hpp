#pragma once

#include "sampling/target.hpp"
#include "training/objective.hpp"

namespace ergon {

/// A potential with its data, both as flat rows. It is all that an objective knows of either.
class Examples {
 public:
  virtual ~Examples() = default;

  virtual Potential& potential() = 0;
  /// At the present weights.
  virtual std::unique_ptr<Target> target() = 0;

  virtual Tensor batch(std::int64_t step, std::int64_t size, const Target& target,
                       Generator& generator) = 0;

  [[nodiscard]] virtual Metrics measure(std::int64_t step, const Tensor& chains) = 0;

  /// The fall in the training metric that counts as divergence. Overfitting cannot cause it.
  [[nodiscard]] virtual double divergence_threshold() const = 0;

  /// A chain this far out has run away.
  [[nodiscard]] virtual double escape_distance() const = 0;

  virtual void serialise(Serialiser& /*state*/) {}
};

}  // namespace ergon
