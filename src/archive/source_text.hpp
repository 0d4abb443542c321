#pragma once

#include <string>
#include <string_view>

#include "core/tensor.hpp"
#include "ergon/error.hpp"

// Values as C++ source.
namespace ergon::source {

/// A `std::string_view` of exactly these bytes, whatever they are.
std::string text(std::string_view bytes);

/// It reads back as the same double.
std::string number(double value);

/// Declares a constant `std::array` of the values, flattened: of `std::size_t` if they are whole.
std::string array(std::string_view name, const Tensor& values);

/// For a model that can have no header.
Error not_covered(std::string_view what);

/// Throws unless a program may declare a namespace of this name.
void require_namespace(std::string_view name);

}  // namespace ergon::source
