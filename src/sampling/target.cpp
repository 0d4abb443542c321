#include "sampling/target.hpp"

#include <torch/csrc/autograd/autograd.h>

#include <cmath>

#include "sampling/fused_target.hpp"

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

Tensor AutogradTarget::energy(const Tensor& x) const {
  const at::NoGradGuard no_grad;
  const auto energies = at::empty({x.size(0)}, x.options());
  for (std::int64_t first = 0; first < x.size(0); first += block_rows_) {
    energies.slice(0, first, first + block_rows_)
        .copy_(function_(x.slice(0, first, first + block_rows_)));
  }
  return energies;
}

Evaluation AutogradTarget::evaluate(const Tensor& x) const {
  const AutogradScope autograd;
  Evaluation result{.energy = at::empty({x.size(0)}, x.options()),
                    .gradient = at::empty(x.sizes(), x.options())};
  for (std::int64_t first = 0; first < x.size(0); first += block_rows_) {
    const auto block = x.slice(0, first, first + block_rows_).detach().clone().requires_grad_();
    const auto energy = function_(block);
    result.gradient.slice(0, first, first + block_rows_)
        .copy_(torch::autograd::grad({energy.sum()}, {block})[0]);
    result.energy.slice(0, first, first + block_rows_).copy_(energy.detach());
  }
  return result;
}

std::unique_ptr<Target> make_target(Potential& potential) {
  if (const auto* fusable = dynamic_cast<const Fusable*>(&potential)) {
    const at::NoGradGuard no_grad;
    return make_fused_target(fusable->fused_form());
  }
  return std::make_unique<AutogradTarget>(potential);
}

}  // namespace ergon
