#pragma once

#include <functional>
#include <memory>

#include "core/tensor.hpp"
#include "ergon/potential.hpp"

namespace ergon {

class GaussianMixture;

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

  /// `energy`, less any terms that the parameters do not touch.
  [[nodiscard]] virtual Tensor trainable_energy(const Tensor& x) const { return energy(x); }

  /// The gradient of Σ weights[n] · E(x[n]) in the potential's `parameters`. It is empty unless
  /// this has a quicker way to it than autograd.
  [[nodiscard]] virtual std::vector<Tensor> parameter_gradient(
      const Tensor& /*x*/, const Tensor& /*weights*/,
      const std::vector<Tensor>& /*parameters*/) const {
    return {};
  }

  /// Makes Metropolis-corrected independent proposals, and returns the share that were accepted.
  virtual double jump(Tensor& x, const GaussianMixture& proposal, std::int64_t jumps,
                      Generator& generator) const;

  /// Takes steps x′ = x − h ∇E + √(2h) z, and returns the share that were accepted. A proposal
  /// that is not finite is a rejection, with or without the Metropolis test.
  virtual double langevin(Tensor& x, const LangevinSettings& settings, Generator& generator) const;
};

/// Any differentiable function from `[N, D]` rows to `[N]` energies. It takes rows in blocks, so
/// its scratch memory is bounded.
class AutogradTarget final : public Target {
 public:
  using Function = std::function<Tensor(const Tensor&)>;

  /// `function` runs on `device`, if one is given. Results are where their input was.
  explicit AutogradTarget(Function function, std::int64_t block_rows = 1024,
                          std::optional<at::Device> device = std::nullopt);
  explicit AutogradTarget(Potential& potential);

  [[nodiscard]] Tensor energy(const Tensor& x) const override;
  [[nodiscard]] Evaluation evaluate(const Tensor& x) const override;

 private:
  Function function_;
  std::int64_t block_rows_;
  std::optional<at::Device> device_;
};

/// The fused kernel where the potential has one and is on a CPU, and autograd otherwise. Make a new
/// target whenever the weights change.
std::unique_ptr<Target> make_target(Potential& potential);

}  // namespace ergon
