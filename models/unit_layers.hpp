#pragma once

#include "sampling/target.hpp"

namespace ergon {

/// A convolution whose units are h = SiLU(gain · z + bias), and each add weight · h² to the energy.
struct UnitLayer {
  Tensor kernel;  ///< `[outputs, height, width, inputs]`
  std::int64_t stride = 1;
  std::int64_t padding = 0;  ///< With none, the kernel is as large as its input.
  Tensor settings = {};      ///< `[N, 3, outputs]`: each image's gains, biases and weights.
};

/// The energy of `[N, H, W, C]` under some layers, each of which takes the units before it.
Tensor unit_energy(const std::vector<UnitLayer>& layers, const Tensor& x);

/// The same and its gradient, in float32 on a CPU. Both have gradients in the layers' tensors, at
/// about twice the speed of autograd's second pass.
Evaluation fused_unit_energy(const std::vector<UnitLayer>& layers, const Tensor& x);

}  // namespace ergon
