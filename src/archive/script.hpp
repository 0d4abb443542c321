#pragma once

#include <torch/csrc/jit/api/module.h>
#include <functional>

#include "core/tensor.hpp"

// LibTorch cannot script a C++ module, but it can trace one into a module of the same shape.
namespace ergon {

/// A TorchScript module without methods that shares `module`'s tensors, children included.
torch::jit::Module mirror_module(const torch::nn::Module& module, const std::string& class_name);

/// Adds `function`, as LibTorch's own tracer sees it at `examples`, as a method. That takes any
/// operator and any size, which a user's potential needs. It may use the mirrored tensors.
void trace_method(torch::jit::Module& module, const std::string& name,
                  const std::vector<Tensor>& examples,
                  const std::function<Tensor(const std::vector<Tensor>&)>& function);

/// Tracing silently bakes in sizes and branches. Throws unless the method `energy` gives `expected`
/// at `x`, which should be of another size than the trace saw.
void check_trace(torch::jit::Module& module, const Tensor& x, const Tensor& expected,
                 double tolerance);

std::string save_script(const torch::jit::Module& module);

}  // namespace ergon
