#pragma once

#include <span>

#include "io/source.hpp"

// Choosing among a table's columns.
namespace ergon::io {

/// Whether a numeric column labels or dates its rows, and does not measure them.
bool is_identifier(std::string_view name, bool is_unnamed_first, std::span<const double> values);

/// `name`, lengthened until it is none of `names`.
std::string unused_name(std::string name, const std::vector<std::string>& names);

}  // namespace ergon::io
