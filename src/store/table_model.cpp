#include "store/table_model.hpp"

#include <algorithm>
#include <cmath>

#include "sampling/jumps.hpp"

namespace ergon {

DrawingPlan DrawingPlan::tuned(double step_size, double jump_acceptance) {
  DrawingPlan plan{.step_size = step_size};
  const double stay = std::pow(1 - std::clamp(jump_acceptance, 1e-3, 0.9), plan.jumps);
  plan.transitions = std::clamp<std::int64_t>(std::lround(std::log(1e-6) / std::log(stay)), 5, 200);
  return plan;
}

TableModel::TableModel(std::shared_ptr<Preprocess> map, std::shared_ptr<Potential> energy,
                       std::shared_ptr<GaussianMixture> mixture)
    : preprocess(register_module("preprocess", std::move(map))),
      potential(register_module("potential", std::move(energy))),
      proposal(register_module("proposal", std::move(mixture))),
      pool(register_buffer("pool", at::empty({0}))),
      held_out_energies(register_buffer("held_out_energies", at::empty({0}))) {}

Tensor TableModel::energy(const Tensor& x) const {
  return potential->forward(preprocess->encode(x)) - preprocess->log_jacobian(x);
}

AutogradTarget TableModel::target() const {
  return AutogradTarget([this](const Tensor& x) { return energy(x); });
}

Tensor TableModel::p_value_of(const Tensor& energies) const {
  const auto total = held_out_energies.size(0) + 1;
  const auto as_unlikely = total - at::searchsorted(held_out_energies, energies);
  return at::where(energies.isnan(), energies, as_unlikely.type_as(energies) / total);
}

std::unique_ptr<Sampler> TableModel::make_drawing_sampler() const {
  return with_jumps(make_sampler("mala", {.steps = drawing.steps, .step_size = drawing.step_size}),
                    proposal, drawing.jumps);
}

void TableModel::freeze() {
  for (const auto& [name, tensor] : tensors_of(*this)) {
    tensor.set_requires_grad(false);
    if (tensor.is_floating_point()) tensor.set_data(tensor.to(at::kDouble));
  }
  eval();
}

}  // namespace ergon
