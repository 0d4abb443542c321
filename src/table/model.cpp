#include "table/model.hpp"

#include <algorithm>
#include <cmath>

#include "archive/script_potential.hpp"
#include "core/device.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kDrawBlock = 8192;
constexpr std::int64_t kBlockValues = 1 << 17;

}  // namespace

SamplingPlan SamplingPlan::tuned(double step_size, double jump_acceptance) {
  SamplingPlan plan{.step_size = step_size};
  const double stay = std::pow(1 - std::clamp(jump_acceptance, 1e-3, 0.9), plan.jumps);
  plan.transitions = std::clamp<std::int64_t>(std::lround(std::log(1e-6) / std::log(stay)), 5, 200);
  return plan;
}

TableModel::TableModel(std::shared_ptr<Schema> map, std::shared_ptr<Potential> energy,
                       std::shared_ptr<Density> density)
    : schema(register_module("preprocess", std::move(map))),
      potential(register_module("potential", std::move(energy))),
      proposal(register_module("proposal", std::move(density))),
      pool(register_buffer("pool", at::empty({0}))) {
  held_out_energies = register_buffer("held_out_energies", at::empty({0}));
  held_out_rows = register_buffer("held_out_rows", at::empty({0}));
}

Tensor TableModel::energy(const Tensor& x) const {
  return potential->forward(schema->encode(x).to(device_of(*potential))).cpu() +
         schema->energy_offset(x);
}

AutogradTarget TableModel::target() const {
  // A block's residuals from every component should fit in the cache.
  const auto residuals = proposal->fused_form().value_or(FusedForm()).mixture.offsets.numel();
  return AutogradTarget([this](const Tensor& x) { return energy(x); },
                        device_of(*potential).is_cpu()
                            ? std::clamp<std::int64_t>(kBlockValues / residuals, 256, 1024)
                            : kDrawBlock);
}

Tensor TableModel::marginal_energy(const Tensor& x) const {
  return by_completeness(
      x, [&](const Tensor& rows) { return target().energy(rows); },
      [&](const Tensor& rows) { return marginals_->energy(rows); });
}

Tensor TableModel::marginal_score(const Tensor& x) const {
  return by_completeness(
      x, [&](const Tensor& rows) { return -target().evaluate(rows).gradient; },
      [&](const Tensor& rows) { return marginals_->score(rows); });
}

Tensor TableModel::sample(std::int64_t count, Generator& generator) const {
  const auto target = make_target(*potential);
  const auto device = device_of(*potential);
  const auto sampler = make_sampler_for_draws(device);
  auto own_generator = device.is_cpu() ? generator : generator_on(device, child_seed(generator));
  auto draws = at::empty({count, std::ssize(columns)}, at::kDouble);
  for (std::int64_t first = 0; first < count; first += kDrawBlock) {
    ChainState state{
        .position = random_rows(pool, std::min(kDrawBlock, count - first), generator).to(device)};
    for (std::int64_t i = 0; i < drawing.transitions; ++i)
      sampler->step(*target, state, own_generator);
    draws.slice(0, first, first + kDrawBlock).copy_(schema->decode(state.position.cpu()));
  }
  return draws;
}

std::unique_ptr<Sampler> TableModel::make_sampler_for_draws(at::Device device) const {
  auto jumps_from = proposal;
  if (!device.is_cpu()) {
    jumps_from =
        std::make_shared<GaussianMixture>(MixtureParameters::standard_normal(architecture.inputs));
    const auto values = tensors_of(*proposal);
    for (const auto& [name, tensor] : tensors_of(*jumps_from))
      tensor.set_data(values.at(name).to(device));
  }
  return with_jumps(make_sampler("mala", {.steps = drawing.steps, .step_size = drawing.step_size}),
                    jumps_from, drawing.jumps);
}

LatentSpace TableModel::latent_space(const Tensor& /*draws*/) const {
  return {.target = std::make_shared<AutogradTarget>(*potential),
          .quick_target = make_target(*potential),
          .encode = std::bind_front(&Schema::encode, schema),
          .decode = std::bind_front(&Schema::decode, schema),
          .energy_offset = std::bind_front(&Schema::energy_offset, schema),
          .proposal = proposal};
}

bool TableModel::move_to(at::Device device) {
  if (architecture.potential == kScriptPotential) return false;
  potential->to(device);
  freeze();
  return true;
}

void TableModel::freeze() {
  for (const auto& [name, tensor] : tensors_of(*this)) {
    tensor.set_requires_grad(false);
    if (tensor.is_floating_point()) tensor.set_data(tensor.to(at::kDouble));
  }
  eval();
  marginals_ = std::make_shared<Marginals>(*this);
}

}  // namespace ergon
