#include "sampling/fused_target.hpp"

#include <ATen/Parallel.h>

#include <atomic>
#include <utility>

#include "sampling/kernels/kernel.hpp"

namespace ergon {
namespace {

Tensor as_floats(const Tensor& values) { return values.detach().to(at::kFloat).contiguous(); }

std::vector<float> to_floats(const Tensor& values) {
  const auto floats = as_floats(values);
  return {floats.const_data_ptr<float>(), floats.const_data_ptr<float>() + floats.numel()};
}

/// The checks stand between a malformed model and the kernel's raw pointers.
kernel::PackedLayer pack(const Tensor& weight, const Tensor& bias, std::int64_t inputs) {
  TORCH_CHECK(weight.dim() == 2 && weight.size(1) == inputs && weight.size(0) == bias.numel() &&
                  weight.numel() > 0,
              "a layer's shape does not fit its neighbours");
  return kernel::pack_layer(as_floats(weight).const_data_ptr<float>(),
                            as_floats(bias).const_data_ptr<float>(), weight.size(0), inputs);
}

kernel::PackedEnergy pack(const FusedForm& form) {
  const auto dimension = form.factors.size(2);
  kernel::PackedEnergy model;
  model.dimension = dimension;
  model.components = pack(form.factors.reshape({form.log_scales.numel() * dimension, dimension}),
                          form.offsets, dimension);
  model.log_scales = to_floats(form.log_scales);
  if (form.layers.empty()) return model;

  auto inputs = dimension;
  for (const auto& [weight, bias] : form.layers) {
    model.layers.push_back(pack(weight, bias, inputs));
    inputs = weight.size(0);
  }
  TORCH_CHECK(form.readout.numel() == inputs && form.waves <= form.layers[0].bias.numel(),
              "the network's readout does not fit its layers");
  model.waves = form.waves;
  model.readout = to_floats(form.readout);
  model.bound = static_cast<float>(form.bound);
  return model;
}

/// Shares whole tiles among LibTorch's threads.
template <class Work>
void for_chains(std::int64_t chains, const Work& work) {
  const auto tile = static_cast<std::int64_t>(kernel::tile_size());
  at::parallel_for(0, (chains + tile - 1) / tile, 1, [&](std::int64_t first, std::int64_t last) {
    work(kernel::ChainRange{.begin = static_cast<std::size_t>(first * tile),
                            .end = static_cast<std::size_t>(std::min(last * tile, chains))});
  });
}

class FusedTarget final : public Target {
 public:
  explicit FusedTarget(const FusedForm& form) : model_(pack(form)) {}

  [[nodiscard]] Tensor energy(const Tensor& x) const override { return run(x, nullptr); }

  [[nodiscard]] Evaluation evaluate(const Tensor& x) const override {
    const auto gradient = at::empty(x.sizes(), at::kFloat);
    auto energy = run(x, gradient.mutable_data_ptr<float>());
    return {.energy = std::move(energy), .gradient = gradient.to(x.dtype())};
  }

  double langevin(Tensor& x, const LangevinSettings& settings,
                  Generator& generator) const override {
    const kernel::LangevinRun run{.steps = static_cast<std::size_t>(settings.steps),
                                  .step_size = static_cast<float>(settings.step_size),
                                  .metropolis = settings.metropolis,
                                  .seed = next_seed(generator)};
    const auto chains = checked(x).clone();
    auto* positions = chains.mutable_data_ptr<float>();
    std::atomic<std::size_t> accepted = 0;
    for_chains(x.size(0), [&](kernel::ChainRange range) {
      accepted += kernel::langevin(model_, range, run, positions);
    });
    x = chains.to(x.dtype());
    return static_cast<double>(accepted) / static_cast<double>(x.size(0) * settings.steps);
  }

 private:
  [[nodiscard]] Tensor checked(const Tensor& x) const {
    TORCH_CHECK(x.dim() == 2 && std::cmp_equal(x.size(1), model_.dimension),
                "chains have the wrong shape: ", x.sizes());
    return as_floats(x);
  }

  Tensor run(const Tensor& x, float* gradient) const {
    const auto chains = checked(x);
    const auto energy = at::empty({x.size(0)}, at::kFloat);
    auto* energies = energy.mutable_data_ptr<float>();
    for_chains(x.size(0), [&](kernel::ChainRange range) {
      kernel::evaluate(model_, range, chains.const_data_ptr<float>(), energies, gradient);
    });
    return energy.to(x.dtype());
  }

  kernel::PackedEnergy model_;
};

}  // namespace

std::unique_ptr<Target> make_fused_target(const FusedForm& form) {
  return std::make_unique<FusedTarget>(form);
}

}  // namespace ergon
