#pragma once

#include <torch/csrc/jit/api/module.h>

#include "export/graph/program.hpp"

namespace ergon::traced {

/// Gives `module` the program's methods, for any number of rows, and its columns. A method whose
/// name starts with an underscore is left as it is: it takes one block of rows, and gives float64.
void define_methods(torch::jit::Module& module, const Program& program);

}  // namespace ergon::traced
