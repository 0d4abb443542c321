#pragma once

#include <span>

#include "io/source.hpp"

// Choosing among a table's columns.
namespace ergon::io {

/// The position of `name`: as it is spelt, or else in any letter case. Throws if two columns fit.
std::optional<std::size_t> find_column(const std::vector<std::string>& columns,
                                       std::string_view name, std::string_view owner);

/// The positions of all of `names`, or an error that lists what is missing and what is there.
std::vector<std::size_t> require_columns(const std::vector<std::string>& columns,
                                         const std::vector<std::string>& names,
                                         std::string_view owner);

/// Whether a numeric column labels or dates its rows, and does not measure them.
bool is_identifier(std::string_view name, bool is_unnamed_first, std::span<const double> values);

/// For a message: up to a dozen names, quoted.
std::string list_names(const std::vector<std::string>& names);

}  // namespace ergon::io
