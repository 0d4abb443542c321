#pragma once

#include <vector>

#include "models/registry.hpp"

namespace ergon {

/// A multilayer perceptron from `[N, D]` to `[N]` that starts as the zero function. The first
/// `waves` units of the first layer are sines, and all other units are SiLU.
class Network final : public torch::nn::Module {
 public:
  /// The last of the inputs are `indicators` of levels.
  Network(const Architecture& architecture, std::int64_t waves, Generator& generator,
          std::int64_t indicators = 0);

  [[nodiscard]] Tensor forward(const Tensor& x) const;

  /// `mixture` with this network added.
  [[nodiscard]] FusedForm added_to(FusedForm mixture) const;

 private:
  std::int64_t waves_;
  std::vector<FusedForm::Layer> layers_;
  Tensor readout_;
};

}  // namespace ergon
