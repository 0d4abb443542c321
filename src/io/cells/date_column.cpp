#include "io/cells/date_column.hpp"

#include <arrow/array.h>

#include <cmath>

#include "io/batches.hpp"
#include "io/cells/clock.hpp"

namespace ergon::io {
namespace {

constexpr std::int64_t kPatience = 128;  // Cells that are no dates.

bool is_season(std::string_view cell) {
  if (cell.size() != 7) return false;
  const auto year = parse_number(cell.substr(0, 4), {});
  return year && parse_number(cell.substr(5), {}) == std::fmod(*year + 1, 100);
}

/// Of years that have two digits, or 0 for 2068. Births from 40 to 05 began in 1940, and so the
/// century ends in the widest gap between the years.
int last_year_of(const std::vector<double>& seconds) {
  constexpr int kFarFuture = 2035;
  std::set<int> years;
  for (const double one : seconds) {
    if (!std::isnan(one)) years.insert(year_of(one));
  }
  if (years.empty()) return 0;
  if (*years.begin() > kFarFuture) return kFarFuture;
  int last = 0;
  int widest = *years.begin() + 100 - *years.rbegin();
  for (auto year = years.begin(), next = std::next(year); next != years.end(); year = next++) {
    if (*next - *year <= widest || *next <= 2000) continue;
    widest = *next - *year;
    last = std::max(2000, (*year + *next) / 2);
  }
  return last;
}

}  // namespace

DateColumn::DateColumn(const std::string& format, Role role, bool as_format_2)
    : survey_(format, role == Role::clock ? std::optional(0.0) : std::nullopt),
      is_clock_(role == Role::clock),
      as_format_2_(as_format_2) {}

bool DateColumn::has_given_up() const { return others_ >= kPatience + dates_; }

/// Versions such as 3.9.18, and years such as 2011-12.
bool DateColumn::seem_names() const {
  return survey_.format().empty() &&
         (are_seasons_ ||
          (has_short_years_ && survey_.is_dotted() && colons_ == std::set<std::int64_t>{0} &&
           (spellings_.size() <= kFewLevels || is_called_version_)));
}

bool DateColumn::is_date() const {
  return !has_given_up() &&
         (is_clock_ ? dates_ > others_ : period_ == 0 && dates_ > 10 * others_ && !seem_names());
}

bool DateColumn::is_time_of_day() const {
  // Beside 1:02:03, 59:10 would be minutes and seconds.
  return !is_clock_ && period_ == kDay && others_ == 0 && !has_zone_ &&
         (colons_.size() == 1 || !survey_.form(DateOrder::day_first).is_duration);
}

std::optional<Stamp> DateColumn::stamp_of(std::string_view cell) const {
  const bool is_iso = cell.size() >= 10 && cell[4] == '-' && cell[7] == '-';
  if (as_format_2_ && !is_clock_ && !is_iso) return std::nullopt;
  const auto stamp = parse_date(cell, survey_.format());
  return stamp && (dates_ == 0 || stamp->period == period_) ? stamp : std::nullopt;
}

void DateColumn::add(const Cells& cells, std::int64_t row, std::string_view cell) {
  const auto stamp = stamp_of(cell);
  ++(stamp ? dates_ : others_);
  auto fault = stamp ? "" : survey_.no_date(cell);
  if (stamp) {
    has_short_years_ &= stamp->has_short_year;
    are_seasons_ = are_seasons_ && is_season(cell);
    if (has_short_years_ && spellings_.size() <= kFewLevels) spellings_.emplace(cell);
    if (stamp->period == kDay || has_short_years_) colons_.insert(std::ranges::count(cell, ':'));
    fault = as_format_2_ ? "" : survey_.zone_conflict(*stamp);
    if (fault.empty()) fault = survey_.add(cell, *stamp);
    period_ = stamp->period;
    has_zone_ |= stamp->offset.has_value();
    std::ranges::transform(stamp->seconds, seconds_.back().begin(),
                           [&](double seconds) { return seconds - stamp->offset.value_or(0); });
    if (first_open_.empty() && stamp->is_open()) first_open_ = cells.point_at(row);
  }
  if (fault_.empty() && !fault.empty()) fault_ = cells.point_at(row) + fault;
}

void DateColumn::read(const Cells& cells, std::span<const double> missing) {
  const auto array = cells.array();
  const auto name = lower_case(cells.source->heading().columns[cells.column]);
  is_called_version_ =
      name.find("version") != std::string::npos || is_listed(" ver firmware build ", name);
  // In pieces, since most columns are soon seen to be something else.
  for (std::int64_t first = 0; first < array->length() && !has_given_up(); first += kPatience) {
    const auto text = to_text(array->Slice(first, kPatience));
    for (std::int64_t i = 0; i < text->length(); ++i) {
      const auto cell = cell_at(*text, i);
      seconds_.push_back({NAN, NAN, NAN});
      if (!is_missing(cell) && !is_marker(cell, cells.style(), missing))
        add(cells, first + i, cell);
      if (std::ranges::count(missing, seconds_.back()[0]) > 0) seconds_.back().fill(NAN);
    }
  }
}

DateColumn::Settled DateColumn::settle() const {
  if (!fault_.empty()) return {.fault = fault_};
  const auto order = as_format_2_ ? survey_.steadiest(std::nullopt) : survey_.order();
  if (!order) return {.fault = first_open_ + std::string(DateSurvey::kDoubt)};
  Settled settled{.form = survey_.form(*order)};
  Clock clock;
  bool is_first = true;
  for (const auto& seconds : seconds_) {
    const Stamp stamp{.seconds = seconds, .period = period_};
    const bool ticks = is_clock_ && !std::isnan(stamp.in(*order));
    // That format began with the day first where it could, and went on by steps.
    if (ticks && std::exchange(is_first, false) && as_format_2_ && !std::isnan(seconds[0]))
      clock.resume(stamp, seconds[0]);
    settled.seconds.push_back(ticks ? clock.read(stamp, *order) : stamp.in(*order));
  }
  if (is_clock_ || !has_short_years_) return settled;
  settled.form.last_year = last_year_of(settled.seconds);
  for (auto& seconds : settled.seconds) {
    if (!std::isnan(seconds)) seconds = in_century(seconds, settled.form.last_year);
  }
  return settled;
}

}  // namespace ergon::io
