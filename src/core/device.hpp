#pragma once

#include "core/tensor.hpp"

namespace ergon {

/// Throws unless this machine has the device. Without an index, ranks take its GPUs in turn.
at::Device find_device(const std::string& name, std::int64_t rank = 0);

/// Where a module's tensors are.
at::Device device_of(const torch::nn::Module& module);

Generator generator_on(at::Device device, std::uint64_t seed);

/// While any of these exists, a GPU's float32 convolutions and products have all their bits.
/// cuDNN's default, TF32, keeps ten, which is too coarse for a Metropolis test. The settings belong
/// to the whole process, so the last one to end restores them.
class FullPrecision {
 public:
  FullPrecision();
  FullPrecision(const FullPrecision&) = delete;
  FullPrecision& operator=(const FullPrecision&) = delete;
  ~FullPrecision();
};

/// A CPU needs none.
inline std::optional<FullPrecision> precision_on(at::Device device) {
  return device.is_cpu() ? std::nullopt : std::optional<FullPrecision>(std::in_place);
}

/// For choices that the host makes: `generator` itself if it is a CPU's, or else one that it seeds.
inline Generator on_host(Generator& generator) {
  return generator.device().is_cpu() ? generator : seeded_generator(child_seed(generator));
}

}  // namespace ergon
