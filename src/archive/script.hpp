#pragma once

#include <torch/csrc/jit/api/module.h>

#include "archive/row_model.hpp"

// The TorchScript that all models of a table share.
namespace ergon {

/// Adds the common attributes and methods, and `own_methods`. The module needs the buffer
/// `held_out_energies` and the method `_energy`, which is given `block` rows at a time.
void define_methods(torch::jit::Module& module, const RowModel& model,
                    const std::string& own_methods, std::int64_t block);

std::string save_script(const torch::jit::Module& module);

}  // namespace ergon
