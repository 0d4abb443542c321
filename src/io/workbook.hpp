#pragma once

#include <string>
#include <string_view>

namespace ergon::io {

/// A sheet of an .xlsx file as CSV, with a line for each of its rows. Numbers have all their digits
/// and the `decimal` mark. Dates are ISO 8601. `sheet` may be empty if only one is visible.
std::string sheet_as_text(std::string_view bytes, const std::string& file, const std::string& sheet,
                          char decimal);

}  // namespace ergon::io
