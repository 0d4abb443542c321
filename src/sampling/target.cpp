#include "sampling/target.hpp"

#include <torch/csrc/autograd/autograd.h>

#include <cmath>

#include "core/device.hpp"
#include "density/gaussian_mixture.hpp"

namespace ergon {

double Target::langevin(Tensor& x, const LangevinSettings& settings, Generator& generator) const {
  const double h = settings.step_size;
  auto current = evaluate(x);
  auto accepted = at::zeros({}, x.options().dtype(at::kLong));
  for (std::int64_t step = 0; step < settings.steps; ++step) {
    const auto noise = at::randn(x.sizes(), generator, x.options());
    const auto proposal = x - h * current.gradient + std::sqrt(2 * h) * noise;
    const auto proposed = evaluate(proposal);

    const auto noise_back = noise - std::sqrt(h / 2) * (current.gradient + proposed.gradient);
    const auto log_ratio =
        current.energy - proposed.energy + 0.5 * (noise.square() - noise_back.square()).sum(1);
    auto moves = log_ratio.isfinite();
    if (settings.metropolis) {
      moves &= at::rand({x.size(0)}, generator, x.options()).log() < log_ratio;
    }
    x = at::where(moves.unsqueeze(1), proposal, x);
    current = {.energy = at::where(moves, proposed.energy, current.energy),
               .gradient = at::where(moves.unsqueeze(1), proposed.gradient, current.gradient)};
    accepted += moves.sum();
  }
  return scalar(accepted) / static_cast<double>(x.size(0) * settings.steps);
}

double Target::jump(Tensor& x, const GaussianMixture& proposal, std::int64_t jumps,
                    Generator& generator) const {
  // The proposals do not depend on the state, so one call weighs all of them.
  const auto chains = x.size(0);
  const auto candidates = at::cat({x, proposal.draw(chains * jumps, generator)});
  const auto log_weights = (proposal.energy(candidates) - energy(candidates))
                               .nan_to_num(-HUGE_VAL, -HUGE_VAL, -HUGE_VAL)
                               .view({-1, chains});
  const auto thresholds =
      log_weights.slice(0, 1) - at::rand({jumps, chains}, generator, x.options()).log();

  const auto indices =
      at::arange(candidates.size(0), x.options().dtype(at::kLong)).view({-1, chains});
  auto chosen = indices[0];
  auto log_weight = log_weights[0];
  auto accepted = at::zeros({}, indices.options());
  for (std::int64_t next = 1; next <= jumps; ++next) {
    const auto moves = log_weight < thresholds[next - 1];
    chosen = at::where(moves, indices[next], chosen);
    log_weight = at::where(moves, log_weights[next], log_weight);
    accepted += moves.sum();
  }
  x = candidates.index_select(0, chosen);
  return scalar(accepted) / static_cast<double>(chains * jumps);
}

AutogradTarget::AutogradTarget(Function function, std::int64_t block_rows,
                               std::optional<at::Device> device)
    : function_(std::move(function)),
      // A GPU needs far larger blocks than a cache does.
      block_rows_(device && !device->is_cpu() ? 32 * block_rows : block_rows),
      device_(device) {}

AutogradTarget::AutogradTarget(Potential& potential)
    : AutogradTarget([&potential](const Tensor& x) { return potential.forward(x); }, 1024,
                     device_of(potential)) {}

Tensor AutogradTarget::energy(const Tensor& x) const {
  const at::NoGradGuard no_grad;
  const auto energies = at::empty({x.size(0)}, x.options());
  for (std::int64_t first = 0; first < x.size(0); first += block_rows_) {
    energies.slice(0, first, first + block_rows_)
        .copy_(function_(x.slice(0, first, first + block_rows_).to(device_.value_or(x.device()))));
  }
  return energies;
}

Evaluation AutogradTarget::evaluate(const Tensor& x) const {
  const AutogradScope autograd;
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
  if (const auto* fusable = dynamic_cast<const Fusable*>(&potential);
      fusable != nullptr && device_of(potential).is_cpu()) {
    const at::NoGradGuard no_grad;
    return make_fused_target(fusable->fused_form());
  }
  return std::make_unique<AutogradTarget>(potential);
}

}  // namespace ergon
