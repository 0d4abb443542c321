#pragma once

#include <torch/csrc/jit/api/module.h>

#include <functional>

#include "core/tensor.hpp"

// LibTorch cannot script a C++ module, but it can trace one into a module of the same shape.
namespace ergon {

/// A TorchScript module without methods that shares `module`'s tensors, children included.
torch::jit::Module mirror_module(const torch::nn::Module& module, const std::string& class_name);

/// Adds `function`, traced at `examples`, as a method. It may use the mirrored tensors.
void trace_method(torch::jit::Module& module, const std::string& name,
                  const std::vector<Tensor>& examples,
                  const std::function<Tensor(const std::vector<Tensor>&)>& function);

}  // namespace ergon
