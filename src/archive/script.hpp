#pragma once

#include <torch/csrc/jit/api/module.h>
#include <functional>

#include "archive/row_model.hpp"

// LibTorch cannot script a C++ module, but it can trace one into a module of the same shape.
namespace ergon {

/// A TorchScript module without methods that shares `module`'s tensors, children included.
torch::jit::Module mirror_module(const torch::nn::Module& module, const std::string& class_name);

/// Adds `function`, traced at `examples`, as a method. It may use the mirrored tensors.
void trace_method(torch::jit::Module& module, const std::string& name,
                  const std::vector<Tensor>& examples,
                  const std::function<Tensor(const std::vector<Tensor>&)>& function);

/// Adds the attributes and methods that all models of a table share, and `own_methods`. The module
/// needs the buffer `held_out_energies` and the method `_energy`, which is given `block` rows at a
/// time.
void define_methods(torch::jit::Module& module, const RowModel& model,
                    const std::string& own_methods, std::int64_t block);

/// The attributes alone: the columns, their categories, and log Z.
void describe_columns(torch::jit::Module& module, const RowModel& model);

/// Tracing silently bakes in sizes and branches. Throws unless the method `energy` gives `expected`
/// at `x`, which should be of another size than the trace saw.
void check_trace(torch::jit::Module& module, const Tensor& x, const Tensor& expected,
                 double tolerance);

std::string save_script(const torch::jit::Module& module);

}  // namespace ergon
