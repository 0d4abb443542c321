#pragma once

#include <span>
#include <string>
#include <string_view>

// Values as source that is both C99 and C++17.
namespace ergon::source {

/// A string literal of exactly these bytes, whatever they are.
std::string text(std::string_view bytes);

/// Whether float32 holds it exactly.
bool is_narrow(double value);

/// A double that reads back as the same.
std::string number(double value);

/// Declares an array of `type`, which is double, float or int.
std::string array(std::string_view type, std::string_view name, std::span<const double> values);

/// Throws unless a program may declare a namespace of this name.
void require_namespace(std::string_view name);

}  // namespace ergon::source
