#pragma once

#include <vector>

#include "models/registry.hpp"

namespace ergon {

/// A multilayer perceptron from `[N, D]` to `[N]` that starts as the zero function. The first
/// `fourier_features` units of the first layer are sines, and all other units are SiLU.
class Network final : public torch::nn::Module {
 public:
  /// The last of the inputs are `indicators` of levels.
  Network(const Architecture& architecture, std::int64_t fourier_features, Generator& generator,
          std::int64_t indicators = 0);

  [[nodiscard]] Tensor forward(const Tensor& x) const;
  /// `[N, S]`, for inputs that are each of `[N or 1, S, D]` points followed by its row's context.
  [[nodiscard]] Tensor forward(const Tensor& points, const Tensor& contexts) const;

  [[nodiscard]] std::vector<std::int64_t> widths() const {
    std::vector<std::int64_t> all(layers_.size());
    std::ranges::transform(layers_, all.begin(),
                           [](const auto& layer) { return layer.bias.numel(); });
    return all;
  }

  /// `mixture` with this network added.
  [[nodiscard]] FusedForm added_to(FusedForm mixture) const;

 private:
  [[nodiscard]] Tensor from_first_sums(const Tensor& sums) const;

  std::int64_t fourier_features_;
  std::vector<FusedForm::Layer> layers_;
  Tensor readout_;
};

}  // namespace ergon
