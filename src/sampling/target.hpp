#pragma once

#include <functional>
#include <memory>

#include "density/density.hpp"

namespace ergon {

struct Evaluation {
  Tensor energy;         ///< `[N]`
  Tensor gradient = {};  ///< ∇x E, shaped like x. Undefined for an energy over categories.
};

struct LangevinSettings {
  std::int64_t steps = 1;
  double step_size = 0;
  bool metropolis = true;
  /// With one, the steps are on `beta` of the energy, and the rest of the reference's.
  const Density* reference = nullptr;
  double beta = 1;
};

/// An energy that chains run on, at fixed weights. Results carry no autograd history.
class Target {
 public:
  virtual ~Target() = default;

  [[nodiscard]] virtual Tensor energy(const Tensor& x) const = 0;
  [[nodiscard]] virtual Evaluation evaluate(const Tensor& x) const { return {.energy = energy(x)}; }

  /// `energy`, less any terms that the parameters do not touch.
  [[nodiscard]] virtual Tensor trainable_energy(const Tensor& x) const { return energy(x); }

  /// `energy`, less that of `proposal`: −log of an importance weight.
  [[nodiscard]] virtual Tensor energy_over(const Density& proposal, const Tensor& x) const {
    return energy(x) - proposal.energy(x);
  }

  /// The gradient of Σ weights[n] · E(x[n]) in the potential's `parameters`. It is empty unless
  /// this has a quicker way to it than autograd.
  [[nodiscard]] virtual std::vector<Tensor> parameter_gradient(
      const Tensor& /*x*/, const Tensor& /*weights*/,
      const std::vector<Tensor>& /*parameters*/) const {
    return {};
  }

  /// If each chain has a context of its own, the base given those. Rows come as it says.
  [[nodiscard]] virtual Density* base_in_context() const { return nullptr; }

  // Steps that a target may offer its samplers. Each moves `x` and gives the share of proposals
  // that were accepted, or else gives nothing and leaves the step to the sampler.
  virtual std::optional<double> fused_langevin(Tensor& /*x*/, const LangevinSettings& /*settings*/,
                                               Generator& /*generator*/) const {
    return std::nullopt;
  }
  virtual std::optional<double> fused_jumps(Tensor& /*x*/, const Density& /*proposal*/,
                                            std::int64_t /*jumps*/,
                                            Generator& /*generator*/) const {
    return std::nullopt;
  }
  /// Redraws each category in turn given the others, `sweeps` times over.
  virtual std::optional<double> gibbs_sweeps(Tensor& /*x*/, std::int64_t /*sweeps*/,
                                             Generator& /*generator*/) const {
    return std::nullopt;
  }
};

/// Any differentiable function from `[N, D]` rows to `[N]` energies. It takes rows in blocks, so
/// its scratch memory is bounded.
class AutogradTarget final : public Target {
 public:
  using Function = std::function<Tensor(const Tensor&)>;
  static constexpr std::int64_t kBlockRows = 1024;

  /// `function` runs on `device`, if one is given. Results are where their input was.
  explicit AutogradTarget(Function function, std::int64_t block_rows = kBlockRows,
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

/// Computes in float32, on a copy of the weights, threaded over chains.
std::unique_ptr<Target> make_fused_target(const FusedForm& form);

}  // namespace ergon
