#include "sequence/state_network.hpp"

namespace ergon {
namespace {

constexpr double kInputsDropped = 0.15;
constexpr double kUnitsDropped = 0.3;

Tensor drop(const Tensor& values, double share, Generator* generator) {
  if (generator == nullptr) return values;
  return values * at::rand(values.sizes(), *generator).ge_(share).div_(1 - share);
}

}  // namespace

StateNetwork::StateNetwork(const std::vector<std::int64_t>& widths, double typical_count,
                           Generator& generator)
    : scales(register_buffer("scales", at::ones({widths.front()}))) {
  for (std::size_t i = 1; i < widths.size(); ++i) {
    const double spread =
        i + 1 == widths.size()
            ? 0
            : 1 / std::sqrt(i == 1 ? typical_count : static_cast<double>(widths[i - 1]));
    layers_.push_back(
        {.weight = register_parameter(fmt::format("weight{}", i - 1),
                                      spread * at::randn({widths[i - 1], widths[i]}, generator)),
         .bias = register_parameter(fmt::format("bias{}", i - 1), at::zeros({widths[i]}))});
  }
}

std::shared_ptr<StateNetwork> StateNetwork::frozen(const std::vector<std::int64_t>& widths,
                                                   const NamedTensors& values,
                                                   const std::string& prefix) {
  auto generator = seeded_generator(0);
  auto network = std::make_shared<StateNetwork>(widths, 1, generator);
  for (const auto& [name, tensor] : tensors_of(*network))
    tensor.requires_grad_(false).copy_(values.at(prefix + name).detach());
  return network;
}

std::shared_ptr<StateNetwork> StateNetwork::frozen_copy() const {
  std::vector widths{scales.numel()};
  for (const auto& layer : layers_) widths.push_back(layer.bias.numel());
  return frozen(widths, tensors_of(*this), "");
}

Tensor StateNetwork::forward(const chains::Corpus& corpus, std::size_t first, std::size_t end,
                             Generator* dropout) const {
  const auto units_of = values_of<float>(scales);
  std::vector<std::int64_t> inputs;
  std::vector<std::int64_t> starts;
  std::vector<float> values;
  for (auto i = first; i < end; ++i) {
    const auto sequence = corpus[i];
    for (std::size_t t = 0; t < sequence.length(); ++t) {
      starts.push_back(std::ssize(inputs));
      sequence.each(t, [&](std::int32_t attribute, double value) {
        if (attribute >= std::ssize(units_of)) return;
        inputs.push_back(attribute);
        values.push_back(static_cast<float>(value * units_of[attribute]));
      });
    }
  }
  return from_sums(
      std::get<0>(at::embedding_bag(layers_[0].weight, at::tensor(inputs), at::tensor(starts),
                                    /*scale_grad_by_freq=*/false, /*mode=*/0, /*sparse=*/false,
                                    drop(at::tensor(values), kInputsDropped, dropout))),
      dropout);
}

Tensor StateNetwork::from_sums(const Tensor& sums, Generator* dropout) const {
  auto units = sums + layers_[0].bias;
  for (const auto& [weight, bias] : std::span(layers_).subspan(1))
    units = at::addmm(bias, drop(units.relu(), kUnitsDropped, dropout), weight);
  return units;
}

}  // namespace ergon
