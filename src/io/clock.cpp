#include "io/clock.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <ctime>
#include <tuple>

namespace ergon::io {
namespace {

constexpr double kDay = 86400;

// `strptime` also takes one digit for two, and a month's or a day's name in full. The first form
// has no date at all.
constexpr std::array kDateForms{"",
                                "%Y-%m-%d",
                                "%d/%m/%Y",
                                "%m/%d/%Y",
                                "%d.%m.%Y",
                                "%Y/%m/%d",
                                "%Y.%m.%d",
                                "%d-%m-%Y",
                                "%m-%d-%Y",
                                "%d %b %Y",
                                "%d-%b-%Y",
                                "%d/%b/%Y",
                                "%b %d, %Y",
                                "%b %d %Y",
                                "%Y-%b-%d",
                                "%Y%m%d",
                                "%b %d",
                                "%Y-%m",
                                "%a, %d %b %Y",
                                "%a %b %d %Y",
                                "%a %d %b %Y",
                                "%a %b %d %T %Y"};

/// Parses the start of `rest`, and moves past it.
bool take(const char*& rest, const char* form, std::tm& parts) {
  const char* end = strptime(rest, form, &parts);
  if (end != nullptr) rest = end;
  return end != nullptr;
}

double seconds_in(const std::tm& parts) {
  return 3600.0 * parts.tm_hour + 60 * parts.tm_min + parts.tm_sec;
}

/// Seconds since midnight in UTC, from all that follows a date.
std::optional<double> time_of_day(const char* rest) {
  if (*rest == '\0') return 0;
  rest += std::strspn(rest, "T:,_ ");
  std::tm parts{};
  const bool is_compact = std::strspn(rest, "0123456789") >= 4;
  if (!take(rest, is_compact ? "%H%M" : "%H:%M", parts)) return std::nullopt;
  double fraction = 0;
  if (take(rest, is_compact ? "%S" : ":%S", parts) && (*rest == '.' || *rest == ',')) {
    for (double place = 0.1; std::isdigit(static_cast<unsigned char>(*++rest)) != 0; place /= 10)
      fraction += place * (*rest - '0');
  }
  auto hour = parts.tm_hour;
  if (const char* before = rest; take(rest, " %p", parts))
    hour = hour % 12 + (lower_case({before, rest}).ends_with("pm") ? 12 : 0);
  std::ignore = take(rest, " UTC", parts) || take(rest, " GMT", parts);
  std::ignore = take(rest, " %z", parts);
  if (*rest != '\0') return std::nullopt;
  parts.tm_hour = hour;
  return seconds_in(parts) + fraction - static_cast<double>(parts.tm_gmtoff);
}

std::optional<double> reading(const char* rest, const char* form) {
  // A date with no year is taken for a leap year's, so that every day exists.
  std::tm parts{};
  parts.tm_mday = 1;
  parts.tm_year = 100;
  if (!take(rest, form, parts)) return std::nullopt;
  const auto year = parts.tm_year + 1900;
  const auto date =
      std::chrono::year(year < 100 ? 2000 + year : year) / (parts.tm_mon + 1) / parts.tm_mday;
  const auto time = time_of_day(rest);
  if (!date.ok() || !time) return std::nullopt;
  return kDay * static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count()) +
         *time + seconds_in(parts);
}

}  // namespace

Clock::Readings Clock::readings_of(const std::string& cell) {
  static_assert(kDateForms.size() <= kMostReadings);
  Readings readings;
  readings[1] = parse_number(cell, {.is_date = true});
  const bool is_iso = readings[1].has_value();
  for (std::size_t i = 0; i < kDateForms.size() && !is_iso; ++i)
    readings[i] = reading(cell.c_str(), kDateForms[i]);
  return readings;
}

std::optional<double> Clock::read(std::string_view cell, NumberStyle style) {
  const auto number = parse_number(cell, style);
  // 20240309 and 20240309173000 are dates, unless a counter has just reached them.
  const bool is_compact = (cell.size() == 8 || cell.size() == 12 || cell.size() == 14) &&
                          !has_numbers_ && cell >= "19" && cell < "21" &&
                          cell.find_first_not_of("0123456789") == std::string_view::npos;
  const auto as_number = [&] {
    has_numbers_ = has_numbers_ || number.has_value();
    return std::isfinite(number.value_or(0)) ? number : std::nullopt;
  };
  if (number && !is_compact) return as_number();

  const auto readings = readings_of(std::string(cell));
  const auto* const first = std::ranges::find_if(readings, &std::optional<double>::has_value);
  if (first == readings.end()) return as_number();

  std::optional<double> smallest;
  double time = first->value_or(0);
  for (std::size_t i = 0; i < readings.size(); ++i) {
    const auto& [now, before] = std::tie(readings[i], last_readings_[i]);
    if (!now || !before) continue;
    // A time with no date goes round at midnight.
    const double step = i == 0 ? std::remainder(*now - *before, kDay) : *now - *before;
    if (std::abs(step) >= smallest.value_or(HUGE_VAL)) continue;
    smallest = std::abs(step);
    time = *before == last_ && i > 0 ? *now : last_ + step;
  }
  has_dates_ = true;
  last_readings_ = readings;
  return last_ = time;
}

}  // namespace ergon::io
