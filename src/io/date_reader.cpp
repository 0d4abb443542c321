#include "io/date_reader.hpp"

#include <arrow/array.h>

#include <cmath>

#include "core/errors.hpp"
#include "io/batches.hpp"

namespace ergon::io {
namespace {

/// In 1973. A smaller number is more likely a year, or a spreadsheet's count of days.
constexpr double kSmallestEpoch = 1e8;

}  // namespace

double Clock::read(const Stamp& stamp, DateOrder order) {
  const double now = stamp.in(order)-stamp.offset.value_or(0);
  const double before = last_ ? last_->in(order)-last_->offset.value_or(0) : NAN;
  const double step = stamp.period > 0 ? std::remainder(now - before, stamp.period) : now - before;
  last_ = stamp;
  return time_ =
             std::isnan(before) || (before == time_ && step == now - before) ? now : time_ + step;
}

void Clock::resume(const Stamp& stamp, double time) {
  last_ = stamp;
  time_ = time;
}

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
  if (settings_.takes_any_number) {
    numbers_ = Numbers::plain;
  } else if (2 * dates > numbers) {
    numbers_ = Numbers::dates;
  } else if (largest >= kSmallestEpoch) {
    numbers_ = Numbers::epoch;
    while (epoch_decimals_ < 9 && largest >= 1e3 * kSmallestEpoch * std::pow(10, epoch_decimals_))
      epoch_decimals_ += 3;
  } else if (is_clock()) {
    numbers_ = Numbers::plain;
  }
}

std::optional<Stamp> DateReader::stamp_of(std::string_view cell, NumberStyle style) const {
  if (numbers_ == Numbers::epoch || numbers_ == Numbers::plain) {
    if (const auto number = parse_number(cell, style); number && std::isfinite(*number)) {
      const double seconds = *number / std::pow(10, epoch_decimals_);
      return Stamp{.seconds = {seconds, seconds, seconds},
                   .offset = numbers_ == Numbers::epoch ? std::optional(0) : std::nullopt};
    }
  }
  const auto stamp = parse_date(cell, survey_.format());
  return stamp && (stamp->period == 0 || is_clock()) ? stamp : std::nullopt;
}

std::string DateReader::admit(std::string_view cell, const Stamp& stamp) {
  const auto& trained = settings_.trained;
  if (is_clock() || trained.pattern.empty()) {
    if (auto conflict = survey_.zone_conflict(stamp); !conflict.empty()) return conflict;
  } else if (!stamp.offset && trained.has_several_zones) {
    return " has no time zone, but the dates of training had several. Write its zone.";
  }
  return survey_.add(cell, stamp);
}

std::optional<DateOrder> DateReader::settle_order(const Rereader& reread) {
  const auto known = settings_.trained.order;
  if (is_clock()) return survey_.steadiest(known);
  auto whole = survey_;
  if (!whole.order()) {
    reread([&](const arrow::StringArray& cells) {
      for (std::int64_t row = 0; row < cells.length(); ++row) {
        const auto cell = cell_at(cells, row);
        if (const auto stamp = parse_date(cell, whole.format())) whole.add(cell, *stamp);
      }
      return !whole.order();
    });
  }
  const auto order = whole.order(known);
  if (order && survey_.has_open_days()) survey_.hold_to(*order);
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
    const auto fault = stamp ? admit(cell, *stamp) : std::string(is_clock() ? kNoTime : kNoDate);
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
    values[row] = is_clock() ? clock_.read(stamp, order_)
                             : stamp.in(order_)-stamp.offset.value_or(0) - shift_of(stamp.offset);
    if (!notice_.empty() || is_clock() || settings_.trained.pattern.empty() ||
        stamp.offset.has_value() == settings_.trained.offset.has_value())
      continue;
    notice_ =
        cells.point_at(row) +
        (stamp.offset ? " has a time zone, and the dates of training had none. Such a time is "
                        "taken as its own clock shows it."
                      : " has no time zone. Such a time is taken to be in that of training.");
  }
}

void DateReader::resume(std::string_view cell, double time) {
  const auto text = std::static_pointer_cast<arrow::StringArray>(
      text_cells(at::zeros({1}), [&](double) { return std::string(cell); }));
  settle_numbers(*text, {}, {});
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
