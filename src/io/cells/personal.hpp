#pragma once

#include <span>
#include <string>
#include <string_view>

// Columns that say who a row is about. A model would store their cells, and its samples show them.
namespace ergon::io {

/// Whether a column of this name, with these different cells, has e-mail addresses, telephone
/// numbers or people's names.
bool is_personal(std::string_view name, std::span<const std::string> cells);

}  // namespace ergon::io
