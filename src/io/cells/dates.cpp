#include "io/cells/dates.hpp"

// The library then has the English names built in, and never asks a locale.
#undef ONLY_C_LOCALE
#define ONLY_C_LOCALE 1

#include <arrow/util/value_parsing.h>
#include <date/date.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "core/errors.hpp"
#include "io/cells/date_fields.hpp"

namespace ergon::io {
namespace {

constexpr double kEarliest = -62135596800;  // The year 1.
constexpr double kYear1000 = -30610224000;
constexpr double kYear1900 = -2208988800;
constexpr double kYear2100 = 4102444800;
constexpr double kLatest = 253402300799;  // The end of 9999.

double in_seconds(std::chrono::microseconds time) {
  return static_cast<double>(time.count()) / 1e6;
}

/// NaN unless all of the text fits.
double read_as(const std::string& text, const std::string& pattern,
               std::optional<int>* offset = nullptr) {
  thread_local std::istringstream stream;
  stream.imbue(std::locale::classic());
  stream.clear();
  stream.str(text);
  date::local_time<std::chrono::microseconds> time;
  auto zone = std::chrono::minutes::min();
  date::from_stream(stream, pattern.c_str(), time, static_cast<std::string*>(nullptr), &zone);
  if (stream.fail() || stream.rdbuf()->in_avail() > 0) return NAN;
  if (offset != nullptr && zone != std::chrono::minutes::min())
    *offset = static_cast<int>(60 * zone.count());
  return in_seconds(time.time_since_epoch());
}

bool has_any(std::string_view pattern, std::string_view letters) {
  for (auto at = pattern.find('%'); at < pattern.size(); at = pattern.find('%', at + 2)) {
    const auto letter = pattern.find_first_not_of("-EO", at + 1);
    if (letter < pattern.size() && letters.find(pattern[letter]) != std::string_view::npos)
      return true;
  }
  return false;
}

Stamp in_any_order(double seconds) { return {.seconds = {seconds, seconds, seconds}}; }

std::optional<Stamp> parse_stated(std::string_view cell, const std::string& format) {
  std::string text(cell);
  auto pattern = format;
  // The library takes a second's decimals with the second, and any field with or without zeros.
  for (const auto* decimals : {".%f", ",%f"}) replace_all(pattern, decimals, "");
  replace_all(pattern, "%-", "%");
  // It would overflow on a large width.
  if (has_any(pattern, kDigits))
    throw bad_input("`date_format` is {}, but a field takes no width.", in_quotes(format));
  if (!has_any(pattern, "deDFjuwaAcx")) {
    const bool has_month = has_any(pattern, "mbBh");
    text += has_month ? " 1" : " 1 1";
    pattern += has_month ? " %d" : " %d %m";
  }
  std::optional<int> offset;
  auto stamp = in_any_order(read_as(text, pattern, &offset));
  stamp.offset = offset;
  stamp.has_short_year = has_any(pattern, "yD");
  // %Y takes 24 for the year 24, and 43.27 fits %Y.%j.
  const bool is_number = parse_number(cell, {}).has_value();
  if (!(stamp.seconds[0] >= (is_number ? kYear1900 : kYear1000))) return std::nullopt;
  if (is_number &&
      (stamp.seconds[0] >= kYear2100 || spell_date(stamp.seconds[0], {.pattern = format}) != cell))
    return std::nullopt;
  return stamp;
}

/// Most dates are ISO 8601 with no zone, which Arrow reads twenty times as fast.
std::optional<Stamp> parse_plain_iso(std::string_view cell) {
  static const auto parser = arrow::TimestampParser::MakeISO8601();
  std::int64_t count = 0;
  bool has_zone = false;
  if (!(*parser)(cell.data(), cell.size(), arrow::TimeUnit::MICRO, &count, &has_zone) || has_zone)
    return std::nullopt;
  return in_any_order(in_seconds(std::chrono::microseconds(count)));
}

double read_fields(const DateFields& fields, DateOrder order) {
  const auto named = fields.named(order);
  if (named.empty()) return NAN;
  std::string text;
  std::string pattern;
  for (const auto& field : named) {
    if (field.text.empty()) continue;
    text += field.text + ' ';
    pattern += {'%', field.letter, ' '};
  }
  // A date with no year is taken for a leap year's, so that every day exists.
  for (const auto& [letters, value] : {std::pair("Yy", fields.has_date() ? "2000 " : "1970 "),
                                       std::pair("mbB", "1 "), std::pair("d", "1 ")}) {
    if (has_any(pattern, letters)) continue;
    text += value;
    pattern += {'%', *letters, ' '};
  }
  return (read_as(text, pattern) * 1e6 + fields.microseconds) / 1e6;
}

}  // namespace

bool Stamp::is_open() const {
  const auto [a, b, c] = seconds;
  return std::abs(a - b) > 0 || std::abs(a - c) > 0 || std::abs(b - c) > 0;
}

std::optional<Stamp> parse_date(std::string_view cell, const std::string& format) {
  if (format.find('%') != std::string::npos) {
    if (const auto stamp = parse_stated(cell, format)) return stamp;
  }
  if (const auto stamp = parse_plain_iso(cell)) return stamp;
  const auto fields = split_date(cell);
  if (!fields) return std::nullopt;
  auto stamp = in_any_order(read_fields(*fields, DateOrder::day_first));
  if (fields->has_open_order()) {
    stamp.seconds[1] = read_fields(*fields, DateOrder::month_first);
    stamp.seconds[2] = read_fields(*fields, DateOrder::year_first);
    stamp.is_dotted = fields->separator() == '.';
  }
  if (std::ranges::all_of(stamp.seconds, [](double seconds) { return std::isnan(seconds); }))
    return std::nullopt;
  stamp.offset = fields->offset;
  stamp.has_short_year = fields->has_year() && !fields->has("Y");
  if (!fields->has_year()) stamp.period = fields->has_date() ? 366 * kDay : kDay;
  return stamp;
}

int year_of(double seconds) {
  return static_cast<int>(
      date::year_month_day(date::sys_days(date::days(static_cast<int>(std::floor(seconds / kDay)))))
          .year());
}

double in_century(double seconds, int last_year) {
  constexpr double kCentury = 36525 * kDay;
  return last_year != 0 && year_of(seconds) > last_year ? seconds - kCentury : seconds;
}

std::optional<double> time_of_day(std::string_view cell) {
  const auto stamp = parse_date(cell);
  if (!stamp || stamp->period != kDay || stamp->offset) return std::nullopt;
  return stamp->seconds[0];
}

Form form_of_date(std::string_view cell, DateOrder order) {
  const auto fields = split_date(cell);
  if (!fields) return {};
  Form form{.decimals = fields->decimals, .offset = fields->offset};
  for (const auto& field : fields->named(order)) {
    const bool is_short = field.text.size() == 1;
    form.pattern += fmt::format("{}%{}{}", field.before, is_short ? "-" : "", field.letter);
  }
  form.pattern += fields->end;
  // Dots put the day first anyway, and say nothing about a later file's slashes.
  if (fields->has_open_order() && (fields->separator() != '.' || order != DateOrder::day_first))
    form.order = order;
  return form;
}

std::optional<DateOrder> order_in(const std::string& format) {
  if (format.empty()) return std::nullopt;
  const auto lower = lower_case(format);
  const bool is_pattern = format.find('%') != std::string::npos;
  // A pattern's %M is its minute.
  const auto day = is_pattern ? format.find_first_of("de") : lower.find('d');
  const auto month = is_pattern ? format.find_first_of("mbB") : lower.find('m');
  const auto year = lower.find('y');
  if (std::max({day, month, year}) == std::string::npos || (year < day && day < month)) {
    if (is_pattern) return std::nullopt;
    throw bad_input("`date_format` is {}. Give a pattern, such as %d/%m/%Y or %m/%d/%y.",
                    in_quotes(format));
  }
  if (year < std::min(day, month)) {
    const bool is_long = is_pattern ? format[year] == 'Y' : lower.find("yyyy") != std::string::npos;
    return is_long ? std::nullopt : std::optional(DateOrder::year_first);
  }
  return day < month ? DateOrder::day_first : DateOrder::month_first;
}

std::string spell_date(double seconds, const Form& form) {
  const double scale = std::pow(10.0, std::min(form.decimals, 9));
  seconds += form.shift + form.offset.value_or(0);
  if (form.pattern == kEpochPattern) return fmt::format("{:.0f}", seconds * scale);

  double step = has_any(form.pattern, "HI") ? 3600 : kDay;
  if (has_any(form.pattern, "MR")) step = 60;
  if (has_any(form.pattern, "STXcr")) step = 1 / std::min(scale, 1e6);
  const bool has_date = has_any(form.pattern, "YyFDbBmdcx");
  const auto micro_step = std::llround(step * 1e6);
  const double held = has_date ? std::clamp(seconds, kEarliest, kLatest + 1 - std::max(step, 1.0))
                               : std::clamp(seconds, 0.0, form.is_duration ? kLatest : kDay - step);
  const std::chrono::microseconds time(micro_step * std::llround(held / step));
  date::sys_seconds whole(date::floor<std::chrono::seconds>(time));
  const auto rest = (time - whole.time_since_epoch()).count();
  // Without its day, this shows the nearest month.
  if (has_date && !has_any(form.pattern, "deDFjuwaAcx")) whole += date::days(15);

  const std::string zone = "UTC";
  const std::chrono::seconds offset(form.offset.value_or(0));
  const auto spell = [&](const std::string& pattern) {
    std::ostringstream stream;
    stream.imbue(std::locale::classic());
    date::to_stream(stream, pattern.c_str(), date::local_seconds(whole.time_since_epoch()), &zone,
                    &offset);
    return stream.str();
  };
  auto pattern = form.pattern;
  replace_all(pattern, "%f", fmt::format("{:06}000", rest).substr(0, form.decimals));
  if (form.is_duration) {
    const auto hours = whole.time_since_epoch().count() / 3600;
    replace_all(pattern, "%H", fmt::format("{:02}", hours));
    replace_all(pattern, "%-H", fmt::to_string(hours));
  }
  for (const std::string letter : {"d", "m", "H", "I"}) {
    if (pattern.find("%-" + letter) == std::string::npos) continue;
    const auto digits = spell("%" + letter);
    replace_all(pattern, "%-" + letter, digits.substr(digits.starts_with('0') ? 1 : 0));
  }
  return spell(pattern);
}

std::string spell_iso(double seconds, std::optional<bool> with_time) {
  if (!with_time.value_or(std::fmod(seconds, kDay) != 0))
    return spell_date(kDay * std::floor(seconds / kDay), {.pattern = "%F"});
  auto text = spell_date(seconds, {.decimals = 6, .pattern = "%F %T.%f"});
  if (text.ends_with(".000000")) text.resize(text.rfind('.'));
  return text;
}

}  // namespace ergon::io
