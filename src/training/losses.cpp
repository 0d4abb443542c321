#include "training/losses.hpp"

#include <torch/csrc/autograd/autograd.h>

namespace ergon {
namespace {

Tensor noise_like(const Tensor& x, Generator& generator) {
  return at::randn(x.sizes(), generator, x.options());
}

/// The gradient of a sum, which can itself be differentiated.
Tensor slope(const Tensor& values, const Tensor& x) {
  return torch::autograd::grad({values.sum()}, {x}, {}, std::nullopt, /*create_graph=*/true)[0];
}

Tensor contrast(const LossInputs& inputs) {
  if (inputs.candidates.defined()) {
    const auto energies =
        inputs.potential.trainable_energy(at::cat({inputs.data, inputs.drawn, inputs.candidates}))
            .view({-1, inputs.data.size(0)});
    // The gradient of the log-sum is the mean of ∇E over where each chain may move.
    return (energies[0] + (-energies.slice(0, 1)).logsumexp(0)).mean();
  }
  const auto energies = inputs.potential.trainable_energy(at::cat({inputs.data, inputs.drawn}))
                            .split_with_sizes({inputs.data.size(0), inputs.drawn.size(0)});
  return energies[0].mean() - energies[1].mean();
}

std::vector<Tensor> contrast_by_kernel(const LossInputs& inputs,
                                       const std::vector<Tensor>& parameters) {
  const auto weights = [](const Tensor& rows, double total) {
    return at::full({rows.size(0)}, total / static_cast<double>(rows.size(0)), at::kFloat);
  };
  return inputs.target.parameter_gradient(
      at::cat({inputs.data, inputs.drawn}),
      at::cat({weights(inputs.data, 1), weights(inputs.drawn, -1)}), parameters);
}

/// ½‖∇E‖² − ΔE, with a backward pass for each dimension.
Tensor score_matching(const LossInputs& inputs) {
  const auto x = inputs.data.detach().clone().requires_grad_();
  const auto gradient = slope(inputs.potential.forward(x), x);
  auto loss = gradient.square().sum(1) / 2;
  for (std::int64_t j = 0; j < x.size(1); ++j)
    loss = loss - slope(gradient.select(1, j), x).select(1, j);
  return loss.mean();
}

/// The same, with ΔE estimated along one random direction.
Tensor sliced_score_matching(const LossInputs& inputs) {
  const auto x = inputs.data.detach().clone().requires_grad_();
  const auto direction = noise_like(x, inputs.generator).sign();
  const auto gradient = slope(inputs.potential.forward(x), x);
  return (gradient.square() / 2 - direction * slope(gradient * direction, x)).sum(1).mean();
}

/// Fits the data's density blurred by the noise. Opposite noises cancel most of the variance.
Tensor denoising_score_matching(const LossInputs& inputs) {
  const auto half = noise_like(inputs.data, inputs.generator);
  const auto noise = at::cat({half, -half});
  const auto x = (inputs.data.repeat({2, 1}) + inputs.settings.noise * noise).requires_grad_();
  return (slope(inputs.potential.forward(x), x) - noise / inputs.settings.noise)
             .square()
             .sum(1)
             .mean() /
         2;
}

constexpr std::array kLosses{
    LossKind{.name = "contrastive",
             .loss = contrast,
             .shortcut = contrast_by_kernel,
             .chains = Chains::persistent},
    LossKind{
        .name = "cd", .loss = contrast, .shortcut = contrast_by_kernel, .chains = Chains::at_data},
    LossKind{.name = "score-matching", .loss = score_matching},
    LossKind{.name = "sliced", .loss = sliced_score_matching},
    LossKind{.name = "denoising", .loss = denoising_score_matching, .adds_noise = true},
    LossKind{.name = "map", .loss = map_error, .adds_noise = true, .is_for_images = true},
};

}  // namespace

LossKind find_loss(std::string_view name) { return find_in(kLosses, name, "objective"); }
std::vector<std::string> loss_names() { return names_in(kLosses); }

}  // namespace ergon
