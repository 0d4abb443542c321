#pragma once

#include <functional>
#include <memory>

#include "core/tensor.hpp"
#include "ergon/potential.hpp"

namespace ergon {

struct Evaluation {
  Tensor energy;    ///< `[N]`
  Tensor gradient;  ///< ∇x E, shaped like x.
};

struct LangevinSettings {
  std::int64_t steps = 1;
  double step_size = 0;
  bool metropolis = true;
};

/// An energy that chains run on, at fixed weights. Results carry no autograd history.
class Target {
 public:
  virtual ~Target() = default;

  [[nodiscard]] virtual Tensor energy(const Tensor& x) const = 0;
  [[nodiscard]] virtual Evaluation evaluate(const Tensor& x) const = 0;

  /// Takes steps x′ = x − h ∇E + √(2h) z, and returns the share that were accepted. A proposal
  /// that is not finite is a rejection, with or without the Metropolis test.
  virtual double langevin(Tensor& x, const LangevinSettings& settings, Generator& generator) const;
};

/// Any differentiable function from `[N, D]` rows to `[N]` energies. It takes rows in blocks, so
/// its scratch memory is bounded.
class AutogradTarget final : public Target {
 public:
  using Function = std::function<Tensor(const Tensor&)>;

  explicit AutogradTarget(Function function, std::int64_t block_rows = 1024)
      : function_(std::move(function)), block_rows_(block_rows) {}
  explicit AutogradTarget(Potential& potential)
      : AutogradTarget([&potential](const Tensor& x) { return potential.forward(x); }) {}

  [[nodiscard]] Tensor energy(const Tensor& x) const override;
  [[nodiscard]] Evaluation evaluate(const Tensor& x) const override;

 private:
  Function function_;
  std::int64_t block_rows_;
};

/// The fused kernel where the potential has one, and autograd otherwise. Make a new target
/// whenever the weights change.
std::unique_ptr<Target> make_target(Potential& potential);

}  // namespace ergon
