#pragma once

#include <string>
#include <string_view>
#include <vector>

// Cliques are a list such as `A:B,B:C:D`, or a pattern over all columns: `pairs`, `chain` or
// `grid:RxC`. A backslash makes the next character part of a name.
namespace ergon::notation {

/// The columns that a list names, each once. A pattern names none.
std::vector<std::string> columns_in_cliques(std::string_view text);

/// Each clique's places among `columns`.
std::vector<std::vector<std::size_t>> parse_cliques(std::string_view text,
                                                    const std::vector<std::string>& columns);

}  // namespace ergon::notation
