#pragma once

#include "core/tensor.hpp"

namespace ergon {

/// Throws unless this machine has the device. Without an index, ranks take its GPUs in turn.
at::Device find_device(const std::string& name, std::int64_t rank = 0);

/// Where a module's tensors are.
at::Device device_of(const torch::nn::Module& module);

Generator generator_on(at::Device device, std::uint64_t seed);

/// For choices that the host makes: `generator` itself if it is a CPU's, or else one that it seeds.
inline Generator on_host(Generator& generator) {
  return generator.device().is_cpu() ? generator : seeded_generator(child_seed(generator));
}

}  // namespace ergon
