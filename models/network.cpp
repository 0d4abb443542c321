#include "models/network.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "density/exact_energy.hpp"
#include "export/tracer.hpp"

namespace ergon {
namespace {

/// Random directions, with lengths spread evenly in the logarithm, so that some features suit the
/// data's detail whatever its scale. Rows cover less of the space as the dimension grows, and the
/// finest detail that they can pin down is coarser.
Tensor fourier_frequencies(std::int64_t fourier_features, std::int64_t inputs,
                           Generator& generator) {
  const double highest = 32 / static_cast<double>(inputs);
  const auto lengths = highest * at::logspace(-0.8, 0, fourier_features).unsqueeze(1);
  const auto directions = at::randn({fourier_features, inputs}, generator);
  return lengths * directions / directions.norm(2, {1}, /*keepdim=*/true);
}

}  // namespace

Network::Network(const Architecture& architecture, std::int64_t fourier_features,
                 Generator& generator, std::int64_t indicators)
    : fourier_features_(fourier_features) {
  auto inputs = architecture.inputs;
  const auto coordinates = inputs - indicators;
  auto frequencies = coordinates > 0 ? fourier_frequencies(fourier_features, coordinates, generator)
                                     : at::empty({fourier_features, 0});
  if (indicators > 0)
    frequencies = at::cat({frequencies, at::randn({fourier_features, indicators}, generator) * 2 /
                                            std::sqrt(indicators)},
                          1);
  const auto phases = 2 * std::numbers::pi * at::rand({fourier_features}, generator);
  for (const auto width : architecture.hidden) {
    const auto units = layers_.empty() ? width - fourier_features : width;
    // Large weights, and first biases to match, spread the units' bends over whitened data. With
    // the usual small ones the network is nearly linear there, and learns detail slowly.
    auto weight =
        at::randn({units, inputs}, generator) * (layers_.empty() ? 2.5 : 2) / std::sqrt(inputs);
    auto bias = (layers_.empty() ? 1.5 : 0.1) * at::randn({units}, generator);
    if (layers_.empty()) {
      weight = at::cat({frequencies, weight});
      bias = at::cat({phases, bias});
    }
    layers_.push_back(
        {.weight = register_parameter(fmt::format("weight{}", layers_.size()), weight),
         .bias = register_parameter(fmt::format("bias{}", layers_.size()), bias)});
    inputs = width;
  }
  readout_ = register_parameter("readout", at::zeros({inputs}));
}

Tensor Network::forward(const Tensor& x) const {
  return from_first_sums(at::linear(x, layers_[0].weight, layers_[0].bias));
}

Tensor Network::forward(const Tensor& points, const Tensor& contexts) const {
  const auto& [weight, bias] = layers_[0];
  const auto count = points.size(2);
  // The kernel reads a context again for each point, which only a short one repays.
  if (ExactEnergy::covers(contexts) && ExactEnergy::covers(points) &&
      contexts.size(1) <= 2 * weight.size(0)) {
    const auto rows = at::cat({points.expand({contexts.size(0), -1, -1}),
                               contexts.unsqueeze(1).expand({-1, points.size(1), -1})},
                              2);
    return ExactEnergy(added_to({}))(rows.flatten(0, 1)).view({-1, points.size(1)});
  }
  const auto shared = at::linear(contexts, weight.slice(1, count), bias).unsqueeze(1);
  const auto own = weight.slice(1, 0, count);
  return traced::in_parts(points.transpose(0, 1),
                          [&](const Tensor& some) {
                            const auto sums = at::linear(some.transpose(0, 1), own) + shared;
                            return from_first_sums(sums.flatten(0, 1)).view({-1, some.size(0)}).t();
                          })
      .t();
}

Tensor Network::from_first_sums(const Tensor& sums) const {
  auto units = fourier_features_ == 0 ? at::silu(sums)
                                      : at::cat({sums.slice(1, 0, fourier_features_).sin(),
                                                 at::silu(sums.slice(1, fourier_features_))},
                                                1);
  for (std::size_t i = 1; i < layers_.size(); ++i) {
    units = at::silu(at::linear(units, layers_[i].weight, layers_[i].bias));
  }
  return units.mv(readout_);
}

FusedForm Network::added_to(FusedForm mixture) const {
  mixture.layers = layers_;
  mixture.readout = readout_;
  mixture.fourier_features = fourier_features_;
  return mixture;
}

}  // namespace ergon
