#include "sampling/target.hpp"

#include <torch/csrc/autograd/autograd.h>

#include <cmath>

#include "core/device.hpp"
#include "density/corrected.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kAllRows = INT32_MAX;

/// A base that may have kernels of its own.
class DensityTarget final : public Target {
 public:
  explicit DensityTarget(Density& density) : density_(&density), autograd_(density) {}

  [[nodiscard]] Tensor energy(const Tensor& x) const override { return density_->energy(x); }
  [[nodiscard]] Evaluation evaluate(const Tensor& x) const override {
    const auto both = density_->energy_and_gradient(x);
    return both ? Evaluation{.energy = both->first, .gradient = both->second}
                : autograd_.evaluate(x);
  }

 private:
  Density* density_;
  AutogradTarget autograd_;
};

std::unique_ptr<Target> correction_of(CorrectedBase& potential) {
  if (const auto form = potential.correction_form()) return make_fused_target(*form);
  return std::make_unique<AutogradTarget>(
      [&potential](const Tensor& x) { return potential.trainable_energy(x); },
      potential.base().has_contexts() ? kAllRows : AutogradTarget::kBlockRows);
}

/// Parts the base from its correction, so that each can run on a kernel.
class CorrectedTarget final : public Target {
 public:
  explicit CorrectedTarget(CorrectedBase& potential)
      : density_(&potential.base()),
        base_(make_target(potential.base())),
        correction_(correction_of(potential)) {}

  [[nodiscard]] std::vector<Tensor> parameter_gradient(
      const Tensor& x, const Tensor& weights,
      const std::vector<Tensor>& parameters) const override {
    return correction_->parameter_gradient(x, weights, parameters);
  }

  [[nodiscard]] Density* base_in_context() const override {
    return density_->has_contexts() ? density_ : nullptr;
  }

  [[nodiscard]] Tensor energy(const Tensor& x) const override {
    return correction_->trainable_energy(x) + base_->energy(x);
  }
  [[nodiscard]] Tensor trainable_energy(const Tensor& x) const override {
    return correction_->trainable_energy(x);
  }
  [[nodiscard]] Tensor energy_over(const Density& proposal, const Tensor& x) const override {
    return &proposal == density_ ? correction_->trainable_energy(x)
                                 : Target::energy_over(proposal, x);
  }

  [[nodiscard]] Evaluation evaluate(const Tensor& x) const override {
    const auto base = base_->evaluate(x);
    const auto correction = correction_->evaluate(x);
    return {.energy = base.energy + correction.energy,
            .gradient = base.gradient + correction.gradient};
  }

 private:
  Density* density_;
  std::unique_ptr<Target> base_;
  std::unique_ptr<Target> correction_;
};

}  // namespace

AutogradTarget::AutogradTarget(Function function, std::int64_t block_rows,
                               std::optional<at::Device> device)
    : function_(std::move(function)),
      // A GPU needs far larger blocks than a cache does.
      block_rows_(device && !device->is_cpu() ? 32 * block_rows : block_rows),
      device_(device) {}

AutogradTarget::AutogradTarget(Potential& potential)
    : AutogradTarget([&potential](const Tensor& x) { return potential.forward(x); }, kBlockRows,
                     device_of(potential)) {}

Tensor AutogradTarget::energy(const Tensor& x) const {
  const at::NoGradGuard no_grad;
  const auto precision = precision_on(device_.value_or(x.device()));
  const auto energies = at::empty({x.size(0)}, x.options());
  for (std::int64_t first = 0; first < x.size(0); first += block_rows_) {
    energies.slice(0, first, first + block_rows_)
        .copy_(function_(x.slice(0, first, first + block_rows_).to(device_.value_or(x.device()))));
  }
  return energies;
}

Evaluation AutogradTarget::evaluate(const Tensor& x) const {
  const AutogradScope autograd;
  const auto precision = precision_on(device_.value_or(x.device()));
  Evaluation result{.energy = at::empty({x.size(0)}, x.options()),
                    .gradient = at::empty(x.sizes(), x.options())};
  for (std::int64_t first = 0; first < x.size(0); first += block_rows_) {
    const auto block = x.slice(0, first, first + block_rows_)
                           .detach()
                           .to(device_.value_or(x.device()))
                           .clone()
                           .requires_grad_();
    const auto energy = function_(block);
    result.gradient.slice(0, first, first + block_rows_)
        .copy_(torch::autograd::grad({energy.sum()}, {block})[0]);
    result.energy.slice(0, first, first + block_rows_).copy_(energy.detach());
  }
  return result;
}

std::unique_ptr<Target> make_target(Potential& potential) {
  auto* density = dynamic_cast<Density*>(&potential);
  if (density != nullptr && density->has_contexts())
    return std::make_unique<AutogradTarget>(std::bind_front(&Density::forward, density), kAllRows);
  auto* corrected = dynamic_cast<CorrectedBase*>(&potential);
  if (device_of(potential).is_cpu() || (corrected != nullptr && corrected->base().has_contexts())) {
    const at::NoGradGuard no_grad;
    const auto* fusable = dynamic_cast<const Fusable*>(&potential);
    if (const auto form = fusable != nullptr ? fusable->fused_form() : std::nullopt)
      return make_fused_target(*form);
    if (corrected != nullptr) return std::make_unique<CorrectedTarget>(*corrected);
    if (density != nullptr) return std::make_unique<DensityTarget>(*density);
  }
  return std::make_unique<AutogradTarget>(potential);
}

}  // namespace ergon
