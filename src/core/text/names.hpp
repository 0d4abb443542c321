#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Names as people write them, in a file or on the command line.
namespace ergon {

inline constexpr std::string_view kNoBreakSpace = "\u00A0";
inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string_view trim(std::string_view text);
// These know only ASCII, so that no locale changes them. Any other byte counts as a letter.
std::string lower_case(std::string_view text);
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
inline bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
inline bool is_letter(char c) {
  return is_lower(c) || is_upper(c) || static_cast<unsigned char>(c) >= 0x80;
}

void replace_all(std::string& text, std::string_view from, std::string_view to);

/// `list` has a space before and after each of its words.
bool is_listed(std::string_view list, std::string_view word);

/// Whether that list has one of the name's words, which any mark, digit or capital may part.
bool has_word(std::string_view name, std::string_view list);

/// Such as "id", "store_id" or "patientID".
bool is_identifier_name(std::string_view name);

/// Anywhere in the text.
bool has_email_address(std::string_view text);

/// Takes from `rest` a trimmed name, up to one of `marks`. A backslash makes the next character
/// part of the name.
std::string take_name(std::string_view& rest, std::string_view marks);

/// The position of `name`: as it is spelt, or else in any letter case. Throws if two columns fit.
std::optional<std::size_t> find_column(const std::vector<std::string>& columns,
                                       std::string_view name, std::string_view owner);

/// The positions of all of `names`, or an error that lists what is missing and what is there.
std::vector<std::size_t> require_columns(const std::vector<std::string>& columns,
                                         const std::vector<std::string>& names,
                                         std::string_view owner);

/// For a message: quoted, escaped and cut short.
std::string in_quotes(std::string_view text);

/// For a message: "once", or "3 times".
std::string how_often(std::int64_t count);

/// For a message: "1 row", or "3 rows".
std::string counted(std::int64_t count, std::string_view noun);

/// For a message: up to a dozen names, quoted.
std::string list_names(const std::vector<std::string>& names);

/// The first backtick from `first` on that is not in a user's quoted text.
std::size_t next_backtick(std::string_view text, std::size_t first);

}  // namespace ergon
