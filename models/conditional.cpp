#include "models/conditional.hpp"

#include <fmt/format.h>
#include <numbers>

namespace ergon {
namespace {

constexpr std::int64_t kDrawsEach = 8;
constexpr double kMargin = 0.9;  // In deviations. An indicator that was never set stays outside.

Tensor bounded(const Tensor& values) {
  return ConditionalEnergy::kBound * (values / ConditionalEnergy::kBound).tanh();
}

}  // namespace

Tensor RowMixtures::log_density(const Tensor& z) const {
  const auto standard = (z.unsqueeze(1) - means) * (-log_scales).exp();
  return (log_weights -
          (standard.square() / 2 + log_scales + std::log(2 * std::numbers::pi) / 2).sum(2))
      .logsumexp(1);
}

Tensor RowMixtures::draw(std::int64_t count, Generator& generator) const {
  const auto lots = at::rand({means.size(0), count, 1}, generator, means.options());
  const auto chosen = (lots > log_weights.exp().cumsum(1).slice(1, 0, -1).unsqueeze(1))
                          .sum(2, /*keepdim=*/true)
                          .expand({-1, -1, means.size(2)});
  return means.gather(1, chosen) +
         log_scales.exp().gather(1, chosen) * at::randn(chosen.sizes(), generator, means.options());
}

std::pair<Tensor, Tensor> RowMixtures::mean_and_deviation() const {
  const auto weights = log_weights.exp().unsqueeze(2);
  const auto mean = (weights * means).sum(1);
  return {
      mean,
      (weights * ((2 * log_scales).exp() + (means - mean.unsqueeze(1)).square())).sum(1).sqrt()};
}

ConditionalEnergy::ConditionalEnergy(const Shape& shape, Generator& generator)
    : shape_(shape),
      correction_(register_module(
          "correction",
          std::make_shared<Network>(Architecture{.potential = {},
                                                 .inputs = shape.outputs + shape.contexts,
                                                 .hidden = shape.hidden},
                                    0, generator))) {
  auto sizes = shape.hidden;
  sizes.push_back(shape.outputs + kComponents * (1 + 2 * shape.outputs));
  for (auto inputs = shape.contexts; const auto width : sizes) {
    // The last layer's weights are just large enough for the components to part.
    const bool is_last = layers_.size() == shape.hidden.size();
    const double scale = (is_last ? 0.02 : 1.5) / std::sqrt(inputs);
    layers_.push_back(
        {.weight = register_parameter(fmt::format("weight{}", layers_.size()),
                                      scale * at::randn({width, inputs}, generator)),
         .bias = register_parameter(fmt::format("bias{}", layers_.size()),
                                    (is_last ? 0.1 : 0.5) * at::randn({width}, generator))});
    inputs = width;
  }
  {
    // One component starts light and wide, to take the rows that jump.
    const at::NoGradGuard no_grad;
    const auto wide = layers_.back().bias.slice(0, -1 - 2 * shape.outputs);
    wide[0] -= 2;
    wide.slice(0, 1 + shape.outputs) += 1;
  }
  // Draws come in opposite pairs, which cancels what is linear in f.
  const auto half = DrawNoise::shared(kComponents * kDrawsEach, shape.outputs)
                        .normals.reshape({kDrawsEach, kComponents, -1})
                        .transpose(0, 1);
  normals_ = register_buffer("normals", at::cat({half, -half}, 1).to(at::kFloat).contiguous());
  range_ = register_buffer("range", at::zeros({2, shape.contexts}));
}

void ConditionalEnergy::seen(const Tensor& contexts) {
  range_.copy_(at::stack({range_[0].minimum(contexts.amin(0) - kMargin),
                          range_[1].maximum(contexts.amax(0) + kMargin)}));
}

RowMixtures ConditionalEnergy::base(const Tensor& contexts) const {
  auto units = at::linear(contexts, layers_[0].weight, layers_[0].bias);
  for (const auto& [weight, bias] : std::span(layers_).subspan(1))
    units = at::linear(at::silu(units), weight, bias);
  const auto own = units.slice(1, shape_.outputs).unflatten(1, {kComponents, -1});
  return {
      .log_weights = own.select(2, 0).log_softmax(1),
      .means = units.slice(1, 0, shape_.outputs).unsqueeze(1) + own.slice(2, 1, 1 + shape_.outputs),
      .log_scales = bounded(own.slice(2, 1 + shape_.outputs))};
}

Tensor ConditionalEnergy::correction(const Tensor& points, const RowMixtures& base,
                                     const Tensor& contexts) const {
  const auto [mean, deviation] = base.mean_and_deviation();
  const auto standard = (points - mean.detach().unsqueeze(1)) / deviation.detach().unsqueeze(1);
  const auto inputs =
      at::cat({standard, contexts.unsqueeze(1).expand({-1, points.size(1), -1})}, 2);
  return bounded(correction_->forward(inputs.flatten(0, 1))).view({-1, points.size(1)});
}

Tensor ConditionalEnergy::log_z(const RowMixtures& base, const Tensor& contexts) const {
  const auto points = base.means.unsqueeze(2) + base.log_scales.exp().unsqueeze(2) * normals_;
  const auto energies =
      correction(points.flatten(1, 2), base, contexts).unflatten(1, {kComponents, -1});
  return (base.log_weights + (-energies).exp().mean(2).log()).logsumexp(1);
}

ConditionalEnergy::Evaluation ConditionalEnergy::evaluate(const Tensor& z,
                                                          const Tensor& contexts) const {
  const auto mixtures = base(contexts);
  const auto [mean, deviation] = mixtures.mean_and_deviation();
  return {.log_density = mixtures.log_density(z) -
                         correction(z.unsqueeze(1), mixtures, contexts).squeeze(1) -
                         log_z(mixtures, contexts),
          .mean = mean,
          .deviation = deviation};
}

Tensor ConditionalEnergy::log_z_errors(const Tensor& contexts, std::int64_t draws,
                                       Generator& generator) const {
  const auto mixtures = base(contexts);
  return log_z(mixtures, contexts) -
         (-correction(mixtures.draw(draws, generator), mixtures, contexts)).exp().mean(1).log();
}

Tensor ConditionalEnergy::loss(const Tensor& z, const Tensor& contexts, std::int64_t candidates,
                               Generator& generator) const {
  const auto mixtures = base(contexts);
  const auto points = at::cat({z.unsqueeze(1), mixtures.draw(candidates, generator).detach()}, 1);
  const auto energies = correction(points, mixtures, contexts);
  // The gradient of the log-sum is the mean of ∇f over where the chain may move.
  return (energies.select(1, 0) + (-energies).logsumexp(1) - mixtures.log_density(z)).mean();
}

}  // namespace ergon
