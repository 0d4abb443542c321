#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ergon::io {

struct Sheet {
  std::string csv;                 ///< With a line for each row. Dates are ISO 8601.
  std::vector<std::string> texts;  ///< The first few thousand cells that are text with a digit.
};

/// Of an .xlsx file. Numbers get all their digits and the `decimal` mark. `name` may be empty if
/// only one sheet is visible.
Sheet read_sheet(std::string_view bytes, const std::string& file, const std::string& name,
                 char decimal);

}  // namespace ergon::io
