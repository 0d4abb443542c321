#include "io/cells/date_reader.hpp"

#include <arrow/array.h>
#include <arrow/scalar.h>

#include <cmath>

#include "core/errors.hpp"
#include "io/batches.hpp"

namespace ergon::io {
namespace {

/// In 1973. A smaller number is more likely a year, or a spreadsheet's count of days.
constexpr double kSmallestEpoch = 1e8;

}  // namespace

DateReader::DateReader(Settings settings)
    : settings_(std::move(settings)),
      survey_(settings_.format.empty() && settings_.trained.is_stated ? settings_.trained.pattern
                                                                      : settings_.format,
              settings_.usual_step) {}

/// 2024030917 could be an hour, or seconds since 1970. The column's first numbers decide.
void DateReader::settle_numbers(const arrow::StringArray& cells, NumberStyle style,
                                std::span<const double> missing) {
  std::int64_t numbers = 0;
  std::int64_t dates = 0;
  double largest = 0;
  for (std::int64_t row = 0; row < cells.length(); ++row) {
    const auto cell = cell_at(cells, row);
    const auto number = parse_number(cell, style);
    if (!number || !std::isfinite(*number) || std::ranges::count(missing, *number) > 0) continue;
    ++numbers;
    dates += parse_date(cell, survey_.format()) ? 1 : 0;
    largest = std::max(largest, std::abs(*number));
  }
  if (numbers == 0) return;
  const bool are_dates = 2 * dates > numbers;
  if (settings_.takes_any_number || (is_clock() && !are_dates && largest < kSmallestEpoch)) {
    numbers_ = Numbers::plain;
  } else if (are_dates) {
    numbers_ = Numbers::dates;
  } else if (largest >= kSmallestEpoch) {
    numbers_ = Numbers::epoch;
    while (epoch_decimals_ < 9 && largest >= 1e3 * kSmallestEpoch * std::pow(10, epoch_decimals_))
      epoch_decimals_ += 3;
  }
}

std::optional<Stamp> DateReader::stamp_of(std::string_view cell, NumberStyle style) const {
  if (numbers_ == Numbers::epoch || numbers_ == Numbers::plain) {
    const double seconds = parse_number(cell, style).value_or(NAN) / std::pow(10, epoch_decimals_);
    // Within a year of 1970 it is on another scale. A spreadsheet rounds to 1.70257E+12.
    if (std::isfinite(seconds) &&
        (numbers_ == Numbers::plain ||
         (std::abs(seconds) > 366 * kDay && cell.find("E+") == std::string_view::npos))) {
      return Stamp{.seconds = {seconds, seconds, seconds},
                   .offset = numbers_ == Numbers::epoch ? std::optional(0) : std::nullopt};
    }
  }
  const auto stamp = parse_date(cell, survey_.format());
  return stamp && (stamp->period == 0 || is_clock()) ? stamp : std::nullopt;
}

std::string DateReader::admit(std::string_view cell, const Stamp& stamp) {
  const auto& trained = settings_.trained;
  const bool had_year =
      trained.pattern.empty() || trained.pattern.find_first_of("Yys") != std::string::npos;
  if (settings_.needs_weekday && had_year && stamp.period > 0)
    return " has no year, so its day of the week is unknown, and the model goes by that. Write the "
           "whole date.";
  if (is_clock() || trained.pattern.empty()) {
    if (auto conflict = survey_.zone_conflict(stamp); !conflict.empty()) return conflict;
  } else if (!stamp.offset && trained.has_several_zones) {
    return " has no time zone, but the dates of training had several. Write its zone.";
  }
  return survey_.add(cell, stamp);
}

std::optional<DateOrder> DateReader::settle_order(const Rereader& reread) {
  // Slashes in training say nothing about dots here.
  const bool has_new_dots =
      survey_.is_dotted() &&
      settings_.trained.pattern.find('.') > settings_.trained.pattern.find_first_of("Yy");
  const auto known = has_new_dots ? std::nullopt : settings_.trained.order;
  if (is_clock()) return survey_.steadiest(known);
  auto whole = survey_;
  const bool rereads = !whole.order() && !std::exchange(has_reread_, true);
  if (rereads) {
    reread([&](const arrow::StringArray& cells) {
      for (std::int64_t row = 0; row < cells.length(); ++row) {
        const auto cell = cell_at(cells, row);
        if (const auto stamp = parse_date(cell, whole.format())) whole.add(cell, *stamp);
      }
      return !whole.order();
    });
  }
  const auto order = whole.order(known);
  is_order_assumed_ |= order && !whole.order();
  if (order && (rereads || survey_.has_open_days())) survey_.hold_to(*order);
  return order;
}

double DateReader::shift_of(const std::optional<int>& offset) const {
  const auto& trained = settings_.trained;
  if (is_clock() || trained.pattern.empty() || offset.has_value() == trained.offset.has_value())
    return 0;
  return trained.offset.value_or(0) - offset.value_or(0);
}

void DateReader::read(const Cells& cells, std::span<double> values, std::span<const double> missing,
                      const RowFailure& fail, const Rereader& reread) {
  const auto text = to_text(cells.array());
  const auto style = cells.style();
  if (numbers_ == Numbers::unknown) settle_numbers(*text, style, missing);
  std::vector<std::pair<std::int64_t, Stamp>> stamps;
  std::ranges::fill(values, NAN);
  for (std::int64_t row = 0; row < text->length(); ++row) {
    const auto cell = cell_at(*text, row);
    if (is_missing(cell) || is_marker(cell, style, missing)) continue;
    const auto stamp = stamp_of(cell, style);
    if (stamp && std::ranges::count(missing, stamp->seconds[0] - stamp->offset.value_or(0)) > 0)
      continue;
    const auto fault = stamp ? admit(cell, *stamp) : survey_.no_date(cell);
    if (stamp && fault.empty()) {
      stamps.emplace_back(row, *stamp);
    } else {
      fail(row, cells.point_at(row) + fault);
    }
  }

  const auto order = settle_order(reread);
  order_ = order.value_or(order_);
  for (const auto& [row, stamp] : stamps) {
    if (!order && stamp.is_open()) {
      fail(row, cells.point_at(row) + std::string(DateSurvey::kDoubt));
      continue;
    }
    if (is_clock()) {
      values[row] = clock_.read(stamp, order_);
      continue;
    }
    values[row] =
        in_century(stamp.in(order_), stamp.has_short_year ? settings_.trained.last_year : 0) -
        stamp.offset.value_or(0) - shift_of(stamp.offset);
    note_assumptions(cells, row, stamp);
  }
}

void DateReader::note_assumptions(const Cells& cells, std::int64_t row, const Stamp& stamp) {
  const auto& trained = settings_.trained;
  const bool has_changed = trained.order.value_or(order_) != order_ && settings_.format.empty();
  if (order_notice_.empty() && stamp.is_open() && (is_order_assumed_ || has_changed))
    order_notice_ =
        fmt::format("{} is read as {}, in {} order of training. `date_format` changes that.",
                    cells.point_at(row), spell_iso(stamp.in(order_), /*with_time=*/false),
                    has_changed ? "the order that its column shows and not the" : "the");
  if (!zone_notice_.empty() || trained.pattern.empty() ||
      stamp.offset.has_value() == trained.offset.has_value())
    return;
  zone_notice_ = cells.point_at(row);
  if (!stamp.offset) {
    zone_notice_ += " has no time zone. Such a time is taken to be in that of training.";
  } else if (numbers_ == Numbers::epoch) {
    zone_notice_ +=
        " counts from 1970. The dates of training had no time zone, so they are taken for UTC.";
  } else {
    zone_notice_ +=
        " has a time zone, and the dates of training had none. Such a time is taken as its own "
        "clock shows it.";
  }
}

void DateReader::resume(std::string_view cell, double time) {
  const auto text = arrow::MakeArrayFromScalar(arrow::StringScalar(std::string(cell)), 1);
  settle_numbers(*to_text(text.ValueOrDie()), {}, {});
  const auto stamp = stamp_of(cell, {});
  if (!stamp) return;
  survey_.add(cell, *stamp);
  clock_.resume(*stamp, time);
}

Form DateReader::form() const {
  Form form{.decimals = epoch_decimals_, .pattern = std::string(kEpochPattern), .offset = 0};
  if (numbers_ != Numbers::epoch) {
    if (survey_.is_empty() || numbers_ == Numbers::plain) return settings_.trained;
    form = survey_.form(order_);
  }
  form.shift = shift_of(form.offset);
  return form;
}

}  // namespace ergon::io
