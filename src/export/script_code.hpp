#pragma once

#include <torch/csrc/jit/api/module.h>

#include "export/graph/program.hpp"

namespace ergon::traced {

/// The source of the method `_<name>`, which takes a block of rows, and any items as
/// `[rows, items, ...]`. The constants that it reads become buffers of `module`.
std::string script_code(const Graph& graph, const Method& method, torch::jit::Module& module);

/// After the last of those: has the module save in float32 each large constant that fits it, and
/// widen that again as it loads.
void store_weights_narrowed(const torch::jit::Module& module);

}  // namespace ergon::traced
