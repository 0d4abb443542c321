#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include "core/text/names.hpp"

// What the text of one cell means.
namespace ergon::io {

struct NumberStyle {
  char decimal = '.';
  bool grouped = false;  ///< Whether the other mark may separate thousands.
  bool is_date =
      false;  ///< Whether cells are ISO 8601 dates, which stand for seconds since 1970 began.
};

/// Empty, NA, NaN, ? and the like. `cell` is trimmed, here and below.
bool is_missing(std::string_view cell);

/// An overflow is infinite. Missing cells are not numbers.
std::optional<double> parse_number(std::string_view cell, NumberStyle style);

/// As `2024-03-09 17:30:00`, in UTC if the date that was read had a zone.
std::string spell_date(double seconds, bool with_time = true);

bool is_number_in_any_style(std::string_view cell);

/// A spreadsheet would run text that starts with =, +, - or @. A leading apostrophe stops that.
std::string guard_formula(std::string_view text);
std::string_view unguard_formula(std::string_view text);

}  // namespace ergon::io
