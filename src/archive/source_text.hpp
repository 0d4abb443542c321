#pragma once

#include <string>
#include <string_view>

#include "core/tensor.hpp"
#include "ergon/error.hpp"

// Values as source that is both C99 and C++17. A `$` stands for the prefix of the header's names.
namespace ergon::source {

inline constexpr std::int64_t kPanel = 16;  ///< As in common.txt.

/// A string literal of exactly these bytes, whatever they are.
std::string text(std::string_view bytes);

/// It reads back as the same double.
std::string number(double value);

/// Declares `$name`, an array of the values, flattened: of `int` if they are whole. `$name_size`
/// counts them.
std::string array(std::string_view name, const Tensor& values);

std::string constant(std::string_view name, double value);
std::string count(std::string_view name, std::int64_t value);

std::int64_t spare_in_panel(std::int64_t outputs);
/// `[outputs, n]` as `[panels, n, 16]`, so that a panel's sums can stay in registers.
Tensor in_panels(const Tensor& matrix);
/// What `$layer` reads: the biases and the weights, in panels and flattened.
Tensor layer(const Tensor& weight, const Tensor& bias);

/// For a model that can have no header.
Error not_covered(std::string_view what);

/// Throws unless a program may declare a namespace of this name.
void require_namespace(std::string_view name);

}  // namespace ergon::source
