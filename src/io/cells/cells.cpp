#include "io/cells/cells.hpp"

#include <fmt/format.h>

#include <utf8proc.h>
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <memory>

namespace ergon::io {
namespace {

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return c < 128; });
}

std::optional<double> parse_plain(std::string_view cell) {
  double value = 0;
  const auto [end, error] = std::from_chars(cell.begin(), cell.end(), value);
  if (cell.empty() || end != cell.end() || std::isnan(value)) return std::nullopt;
  if (error != std::errc::result_out_of_range) return value;
  const bool underflows = lower_case(cell).find("e-") != std::string::npos;
  return underflows ? 0 : std::numeric_limits<double>::infinity();
}

bool starts_a_formula(std::string_view text) {
  const auto first = text.find_first_not_of("' ");
  return first != std::string_view::npos &&
         std::string_view("=+-@\t\r").find(text[first]) != std::string_view::npos;
}

}  // namespace

bool is_missing(std::string_view cell) {
  constexpr std::array<std::string_view, 9> kMarkers{"",    "?",    "na",   "nan", "-nan",
                                                     "n/a", "#n/a", "<na>", "null"};
  return cell.size() <= 4 && std::ranges::count(kMarkers, lower_case(cell)) > 0;
}

bool is_marker(std::string_view cell, NumberStyle style, std::span<const double> missing) {
  const auto number = missing.empty() ? std::nullopt : parse_number(cell, style);
  return number && std::ranges::count(missing, *number) > 0;
}

bool ungroup(std::string& number, char mark) {
  const auto first = number.find(mark);
  if (first == std::string::npos) return true;
  const std::size_t start = number.starts_with('-') ? 1 : 0;
  if (first == start || first > start + 3 || number[start] == '0') return false;
  if (!std::all_of(&number[start], &number[first], is_digit)) return false;
  std::string sizes;
  for (auto at = first; at < number.size() && number[at] == mark;) {
    number.erase(at, 1);
    const auto size = std::min(number.find_first_not_of(kDigits, at), number.size()) - at;
    sizes += static_cast<char>(std::min<std::size_t>(size, 4));
    at += size;
  }
  // India groups in twos, but for the last three digits.
  const bool is_indian = first <= start + 2 && sizes.find_first_not_of('\2') == sizes.size() - 1;
  return sizes.back() == 3 && (is_indian || sizes.find_first_not_of('\3') == std::string::npos) &&
         number.find(mark) == std::string::npos;
}

std::string with_plain_marks(std::string_view cell) {
  std::string text(cell);
  if (is_ascii(cell)) return text;
  replace_all(text, "\u2212", "-");
  replace_all(text, "\u2019", "'");
  for (const auto* space : {"\u00A0", "\u2009", "\u202F"}) replace_all(text, space, " ");
  return text;
}

std::optional<std::string> normalised(std::string_view text, bool folds_case) {
  if (is_ascii(text)) return folds_case ? lower_case(text) : std::string(text);
  utf8proc_uint8_t* bytes = nullptr;
  const auto size = utf8proc_map(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes,
      static_cast<utf8proc_option_t>(  // NOLINT(clang-analyzer-optin.core.EnumCastOutOfRange)
          UTF8PROC_STABLE | UTF8PROC_COMPOSE |
          (folds_case ? UTF8PROC_CASEFOLD | UTF8PROC_COMPAT : 0)));
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(bytes, std::free);
  if (size < 0) return std::nullopt;
  return std::string(reinterpret_cast<const char*>(bytes), size);
}

std::optional<double> parse_number(std::string_view cell, NumberStyle style) {
  constexpr std::size_t kLongestNumber = 1000;
  if (cell.size() > kLongestNumber) return std::nullopt;
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  if (style.decimal == '.') {
    // Most cells are plain, and need no copy.
    if (const auto plain = parse_plain(cell); plain || (!style.grouped && is_ascii(cell)))
      return plain;
  }
  auto number = with_plain_marks(cell);
  // Typeset numbers have no-break spaces between thousands.
  if (!is_ascii(cell) && !ungroup(number, ' ')) return std::nullopt;
  const char mark = style.decimal == '.' ? ',' : '.';
  if (style.grouped ? !ungroup(number, mark) : number.find(mark) != std::string::npos) {
    return std::nullopt;
  }
  std::ranges::replace(number, style.decimal, '.');
  return parse_plain(number);
}

bool is_number_in_any_style(std::string_view cell) {
  return parse_number(cell, {.decimal = '.', .grouped = true}) ||
         parse_number(cell, {.decimal = ',', .grouped = true});
}

std::string guard_formula(std::string_view text) {
  return starts_a_formula(text) ? fmt::format("'{}", text) : std::string(text);
}

std::string_view unguard_formula(std::string_view text) {
  return text.starts_with('\'') && starts_a_formula(text) ? text.substr(1) : text;
}

}  // namespace ergon::io
