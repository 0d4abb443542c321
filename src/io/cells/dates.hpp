#pragma once

#include <array>
#include <string_view>

#include "io/cells/form.hpp"

// What one cell says as a date, whatever the process's locale.
namespace ergon::io {

inline constexpr double kDay = 86400;
inline constexpr std::string_view kEpochPattern = "%s";

struct Stamp {
  /// Since 1970 began, on the cell's own clock, for each `DateOrder`. NaN where that gives no date.
  std::array<double, 3> seconds = {};
  std::optional<int> offset = std::nullopt;  ///< Of its zone, in seconds ahead of UTC.
  /// It comes round again after this: a day if it has no date, or a year if it has no year.
  double period = 0;
  bool has_short_year = false;  ///< Of two digits, which are taken for 1969 to 2068.
  bool is_dotted = false;       ///< As 9.3.2024, which has the day first wherever it is used.

  [[nodiscard]] double in(DateOrder order) const {
    return seconds[static_cast<std::size_t>(order)];
  }
  /// Whether two orders give different dates.
  [[nodiscard]] bool is_open() const;
};

/// In a usual spelling, or in `format` if that is a pattern. `cell` is trimmed.
std::optional<Stamp> parse_date(std::string_view cell, const std::string& format = {});

int year_of(double seconds);

/// A century earlier if it is past `last_year`, and that is not 0.
double in_century(double seconds, int last_year);

/// In seconds since midnight, of a cell that has nothing else.
std::optional<double> time_of_day(std::string_view cell);

/// The pattern and decimals of a cell in a usual spelling, and its zone's offset.
Form form_of_date(std::string_view cell, DateOrder order);

/// Of a user's format, such as %d/%m/%Y or DD/MM/YYYY. Nothing if that does not say; throws if it
/// is neither a pattern nor an order.
std::optional<DateOrder> order_in(const std::string& format);

/// Rounded to what the pattern shows.
std::string spell_date(double seconds, const Form& form);

/// As `2024-03-09 17:30:00`, with any decimals. Unless told, it leaves out a time of midnight.
std::string spell_iso(double seconds, std::optional<bool> with_time = std::nullopt);

}  // namespace ergon::io
