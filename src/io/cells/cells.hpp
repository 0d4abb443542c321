#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include "core/text/names.hpp"

// What the text of one cell means.
namespace ergon::io {

inline constexpr std::string_view kDigits = "0123456789";
inline constexpr std::size_t kFewLevels = 10;  ///< So few whole numbers may be either kind.
inline constexpr std::size_t kManyLevels =
    50;  ///< More, where few repeat, are names or measurements.

struct NumberStyle {
  char decimal = '.';
  bool grouped = false;     ///< Whether the other mark may separate thousands.
  bool is_settled = false;  ///< Whether the user or some number has shown the decimal mark.
};

/// Empty, NA, NaN, ? and the like. `cell` is trimmed, here and below.
bool is_missing(std::string_view cell);

/// An overflow is infinite. Missing cells are not numbers.
std::optional<double> parse_number(std::string_view cell, NumberStyle style);

/// Whether it is one of the numbers that stand for a missing cell.
bool is_marker(std::string_view cell, NumberStyle style, std::span<const double> missing);

/// Whether it starts as 007 does.
inline bool is_padded(std::string_view cell) {
  return cell.size() > 1 && cell[0] == '0' && is_digit(cell[1]);
}

/// Removes the marks from 1,234,567 or 12,34,567. False if they are not where grouping puts them.
bool ungroup(std::string& number, char mark);

/// With ASCII for a typeset minus sign, space or apostrophe.
std::string with_plain_marks(std::string_view cell);

/// In Unicode's composed form, and with `folds_case` in lower case and plain letters. Nothing if it
/// is not UTF-8.
std::optional<std::string> normalised(std::string_view text, bool folds_case = false);

bool is_number_in_any_style(std::string_view cell);

/// A spreadsheet would run text that starts with =, +, - or @. A leading apostrophe stops that.
std::string guard_formula(std::string_view text);
std::string_view unguard_formula(std::string_view text);

}  // namespace ergon::io
