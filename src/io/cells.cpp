#include "io/cells.hpp"

#include <fmt/format.h>

#include <arrow/util/value_parsing.h>
#include <fmt/chrono.h>
#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>

namespace ergon::io {
namespace {

constexpr std::string_view kMinusSign = "\u2212";
constexpr std::string_view kNarrowNoBreakSpace = "\u202F";

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at))
    text.replace(at, from.size(), to);
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::optional<double> parse_plain(std::string_view cell) {
  double value = 0;
  const auto [end, error] = std::from_chars(cell.begin(), cell.end(), value);
  if (cell.empty() || end != cell.end() || std::isnan(value)) return std::nullopt;
  if (error != std::errc::result_out_of_range) return value;
  const bool underflows = lower_case(cell).find("e-") != std::string::npos;
  return underflows ? 0 : std::numeric_limits<double>::infinity();
}

/// Removes the marks from 1,234,567. Returns false if they are not where grouping puts them.
bool ungroup(std::string& number, char mark) {
  const auto first = number.find(mark);
  if (first == std::string::npos) return true;
  const std::size_t start = number.starts_with('-') ? 1 : 0;
  if (first == start || first > start + 3 || number[start] == '0') return false;
  if (!std::all_of(&number[start], &number[first], is_digit)) return false;
  for (auto at = first; at < number.size() && number[at] == mark; at += 3) {
    number.erase(at, 1);
    const auto* digits =
        std::ranges::find_if_not(&number[at], number.data() + number.size(), is_digit);
    if (digits - &number[at] != 3) return false;
  }
  return number.find(mark) == std::string::npos;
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

std::string spell_date(double seconds, bool with_time) {
  const auto micros =
      std::chrono::microseconds(std::llround(std::clamp(seconds, -6e10, 2.5e11) * 1e6));
  const std::chrono::sys_seconds whole(std::chrono::floor<std::chrono::seconds>(micros));
  if (!with_time) return fmt::format("{:%F}", whole);
  const auto rest = (micros - whole.time_since_epoch()).count();
  return fmt::format("{:%F %T}{}", whole, rest == 0 ? "" : fmt::format(".{:06}", rest));
}

std::optional<double> parse_number(std::string_view cell, NumberStyle style) {
  if (style.is_date) {
    static const auto parser = arrow::TimestampParser::MakeISO8601();
    std::int64_t count = 0;
    if ((*parser)(cell.data(), cell.size(), arrow::TimeUnit::MICRO, &count))
      return static_cast<double>(count) / 1e6;
    if ((*parser)(cell.data(), cell.size(), arrow::TimeUnit::NANO, &count))
      return std::round(static_cast<double>(count) / 1e3) / 1e6;
    return std::nullopt;
  }
  constexpr std::size_t kLongestNumber = 1000;
  if (cell.size() > kLongestNumber) return std::nullopt;
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  const bool is_ascii = std::ranges::all_of(cell, [](unsigned char c) { return c < 128; });
  if (style.decimal == '.' && !style.grouped && is_ascii) return parse_plain(cell);

  std::string number(cell);
  if (!is_ascii) {
    // Typeset numbers have a true minus sign, and no-break spaces between thousands.
    replace_all(number, kMinusSign, "-");
    replace_all(number, kNoBreakSpace, "_");
    replace_all(number, kNarrowNoBreakSpace, "_");
    if (!ungroup(number, '_')) return std::nullopt;
  }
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
