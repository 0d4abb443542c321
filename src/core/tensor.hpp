#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <c10/core/InferenceMode.h>
#include <torch/nn/module.h>

#include <cstdint>
#include <map>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "ergon/notice.hpp"

namespace ergon {

using at::Generator;
using at::Tensor;
using NamedTensors = std::map<std::string, Tensor>;

/// Ergon never touches LibTorch's global generator, which belongs to the embedding program. The
/// seed is scrambled, because data that was generated from the same stream would be correlated
/// with Ergon's choices of rows.
inline Generator seeded_generator(std::uint64_t seed) {
  auto generator = at::detail::createCPUGenerator(seed ^ 0x9E3779B9U);
  if (seed <= UINT32_MAX) return generator;
  // LibTorch fills the engine's state from 32 bits alone.
  auto* source = generator.get<at::CPUGeneratorImpl>();
  auto engine = source->engine();
  auto data = engine.data();
  std::seed_seq({seed & UINT32_MAX, seed >> 32U}).generate(data.state_.begin(), data.state_.end());
  engine.set_data(data);
  source->set_engine(engine);
  return generator;
}

/// For a kernel or a standard engine.
inline std::uint64_t next_seed(Generator& generator) {
  return at::randint(INT64_MAX, {1}, generator, at::dtype(at::kLong).device(generator.device()))
      .item<std::int64_t>();
}

/// For another generator. It has 32 bits, as the streams of stored checkpoints need.
inline std::uint32_t child_seed(Generator& generator) { return next_seed(generator) & UINT32_MAX; }

/// `count` rows drawn with replacement.
inline Tensor random_rows(const Tensor& rows, std::int64_t count, Generator& generator) {
  return rows.index_select(
      0, at::randint(rows.size(0), {count}, generator, rows.options().dtype(at::kLong)));
}

inline double scalar(const Tensor& value) { return value.item<double>(); }

inline std::vector<double> to_vector(const Tensor& values) {
  const auto flat = values.detach().to(at::kDouble).contiguous();
  return {flat.const_data_ptr<double>(), flat.const_data_ptr<double>() + flat.numel()};
}

/// A contiguous tensor's own storage.
template <class Value = double>
std::span<Value> values_of(const Tensor& tensor) {
  TORCH_CHECK(tensor.is_contiguous());
  return {tensor.data_ptr<Value>(), static_cast<std::size_t>(tensor.numel())};
}

/// Makes float32 the process's default type, until the last of these on any thread has gone.
class FloatsByDefault {
 public:
  FloatsByDefault();
  FloatsByDefault(const FloatsByDefault&) = delete;
  FloatsByDefault& operator=(const FloatsByDefault&) = delete;
  ~FloatsByDefault();
};

/// Turns autograd on and autocast off for a scope, whatever modes the caller is in.
class AutogradScope {
  c10::InferenceMode inference_{false};
  c10::AutoGradMode gradients_{true};
  c10::impl::ExcludeDispatchKeyGuard no_autocast_{c10::autocast_dispatch_keyset};
  FloatsByDefault floats_;
};

inline std::vector<Tensor> trainable_parameters(const torch::nn::Module& module) {
  auto parameters = module.parameters();
  std::erase_if(parameters, [](const Tensor& parameter) { return !parameter.requires_grad(); });
  return parameters;
}

/// The module's parameters and buffers themselves, not copies.
inline NamedTensors tensors_of(const torch::nn::Module& module) {
  NamedTensors tensors;
  for (const auto& item : module.named_parameters()) tensors[item.key()] = item.value();
  for (const auto& item : module.named_buffers()) tensors[item.key()] = item.value();
  return tensors;
}

/// The other values, in one row.
inline Tensor without_nans(const Tensor& values) { return values.masked_select(~values.isnan()); }

}  // namespace ergon
