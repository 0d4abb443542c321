#pragma once

#include <torch/csrc/jit/api/module.h>

namespace ergon {

/// Loads a saved TorchScript module onto the CPU. Throws an `Error`, before any of its code has
/// run, if that could reach anything but its own tensors and values: a file, the terminal, another
/// process or a custom operator. A damaged file may give any exception.
torch::jit::Module load_pure_script(const std::string& bytes);

}  // namespace ergon
