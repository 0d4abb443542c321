#pragma once

#include "export/graph/program.hpp"

namespace ergon::traced {

/// The bytes of an ONNX file. It has an output for each method of rows alone, or of rows and
/// shares. The values of `metadata` are JSON.
std::string onnx_of(const Program& program, const std::map<std::string, std::string>& metadata);

}  // namespace ergon::traced
