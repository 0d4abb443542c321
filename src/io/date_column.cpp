#include "io/date_column.hpp"

#include <arrow/array.h>

#include <cmath>

#include "io/batches.hpp"
#include "io/date_reader.hpp"

namespace ergon::io {
namespace {

constexpr std::int64_t kPatience = 128;  // Cells that are no dates.

}  // namespace

DateColumn::DateColumn(const std::string& format, Role role, bool as_format_2)
    : survey_(format, role == Role::clock ? std::optional(0.0) : std::nullopt),
      is_clock_(role == Role::clock),
      as_format_2_(as_format_2) {}

bool DateColumn::has_given_up() const { return others_ >= kPatience + dates_; }

bool DateColumn::is_date() const {
  return !has_given_up() && (is_clock_ ? dates_ > others_ : period_ == 0 && dates_ > 10 * others_);
}

bool DateColumn::is_time_of_day() const {
  return !is_clock_ && period_ == kDay && others_ == 0 && !has_zone_;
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
  auto fault = std::string(is_clock_ ? kNoTime : kNoDate);
  if (stamp) {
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
  return settled;
}

}  // namespace ergon::io
