#include "io/cells/date_survey.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/cells/cells.hpp"

namespace ergon::io {
namespace {

constexpr std::array kOrders{DateOrder::day_first, DateOrder::month_first, DateOrder::year_first};

}  // namespace

DateSurvey::DateSurvey(std::string format, std::optional<double> usual_step)
    : format_(std::move(format)), is_clock_(usual_step.has_value()) {
  for (auto& reading : readings_) reading.step = usual_step.value_or(0);
  if (const auto stated = order_in(format_)) hold_to(*stated);
  if (!format_.empty()) settled_by_ = "`date_format`";
}

void DateSurvey::Reading::add(double seconds) {
  is_possible &= !std::isnan(seconds);
  earliest = std::min(earliest, seconds);
  latest = std::max(latest, seconds);
}

void DateSurvey::Reading::step_to(double seconds) {
  const double next = std::abs(seconds - std::exchange(last, seconds));
  if (!(next > 0)) return;
  if (step > 0 && next != step) unevenness += std::abs(std::log(next / step));
  step = next;
}

void DateSurvey::hold_to(DateOrder order) {
  for (const auto other : kOrders)
    readings_[static_cast<std::size_t>(other)].is_possible = other == order;
}

std::vector<DateOrder> DateSurvey::possible() const {
  std::vector<DateOrder> orders;
  std::ranges::copy_if(kOrders, std::back_inserter(orders),
                       [&](auto order) { return in(order).is_possible; });
  return orders;
}

std::string DateSurvey::add(std::string_view cell, const Stamp& stamp) {
  if (std::ranges::none_of(kOrders, [&](auto order) {
        return in(order).is_possible && !std::isnan(stamp.in(order));
      }))
    return fmt::format(
        " has its day and month in another order than {}. Fix the cell, or pass the right "
        "`date_format`.",
        settled_by_.empty() ? "the dates of training" : settled_by_);
  if (settled_by_.empty() && std::isnan(stamp.seconds[0]) != std::isnan(stamp.seconds[1]))
    settled_by_ = in_quotes(cell);
  has_open_cells_ |= stamp.is_open();
  has_open_days_ |= std::abs(stamp.seconds[0] - stamp.seconds[1]) > 0;
  is_dotted_ |= stamp.is_dotted;
  for (std::size_t i = 0; i < readings_.size(); ++i) {
    readings_[i].add(stamp.seconds[i]);
    if (is_clock_) readings_[i].step_to(stamp.seconds[i]);
  }
  if (is_empty()) offset_ = stamp.offset;
  has_several_zones_ |= stamp.offset != offset_;
  if (is_empty() || cell.size() < shortest_.size()) shortest_ = cell;
  if (cell.size() > longest_.size()) longest_ = cell;
  return {};
}

std::string DateSurvey::no_date(std::string_view cell) const {
  if (is_clock_)
    return " is no time. Write a number, or a date such as 2024-03-09 17:30:00, or pass "
           "`date_format`.";
  if (parse_number(cell, {}))
    return " is not a date. If a spreadsheet counted its days or rounded it, format it as a date "
           "and save again.";
  return " is not a date. Write it as 2024-03-09 or 2024-03-09 17:30:00, or pass `date_format`.";
}

std::string DateSurvey::zone_conflict(const Stamp& stamp) const {
  if (is_empty() || stamp.offset.has_value() == offset_.has_value()) return {};
  return fmt::format(" has {} time zone, but {} has {}. Write a zone in every cell, or in none.",
                     offset_ ? "no" : "a", in_quotes(longest_), offset_ ? "one" : "none");
}

/// Those that are not clearly less even than another.
std::vector<DateOrder> DateSurvey::steady(std::vector<DateOrder> orders) const {
  double least = HUGE_VAL;
  for (const auto order : orders) least = std::min(least, in(order).unevenness);
  std::erase_if(orders, [&](auto order) { return in(order).unevenness > 1.5 * least + 2; });
  return orders;
}

std::optional<DateOrder> DateSurvey::order(std::optional<DateOrder> known) const {
  auto orders = is_clock_ ? steady(possible()) : possible();
  if (known && std::ranges::count(orders, *known) > 0) return known;
  const auto span = [&](DateOrder order) { return in(order).latest - in(order).earliest; };
  // Few put a short year first. If they do, to take it for the day spreads the dates over decades.
  if (orders.size() > 1 && orders.back() == DateOrder::year_first &&
      span(orders.back()) >= std::min(span(orders[0]), span(orders[orders.size() - 2])) / 2)
    orders.pop_back();
  if (is_dotted_ && orders[0] == DateOrder::day_first) std::erase(orders, DateOrder::month_first);
  // A log within one day has the same steps in any order.
  const bool are_alike =
      !has_open_cells_ || (!has_open_days_ && orders.back() != DateOrder::year_first) ||
      (is_clock_ && std::ranges::all_of(orders, [&](auto order) { return span(order) < kDay; }));
  return orders.size() == 1 || are_alike ? std::optional(orders[0]) : std::nullopt;
}

DateOrder DateSurvey::steadiest(std::optional<DateOrder> known) const {
  return order(known).value_or(
      std::ranges::min(possible(), {}, [&](auto order) { return in(order).unevenness; }));
}

Form DateSurvey::form(DateOrder order) const {
  const auto stamp = parse_date(longest_, format_).value_or(Stamp());
  auto form = form_of_date(longest_, order);
  if (const auto unaided = parse_date(longest_);
      !unaided || unaided->in(order) != stamp.in(order)) {
    form = {.pattern = format_, .is_stated = true, .offset = stamp.offset};
    if (format_.find("%f") != std::string::npos) form.decimals = 6;
  }
  // The longest cell has every part, and the shortest shows which go without a leading zero.
  const auto shortest = form_of_date(shortest_, order).pattern;
  for (const std::string_view letters : {"dm", "HI"}) {
    if (std::ranges::none_of(letters, [&](char letter) {
          return shortest.find(std::string{'%', '-', letter}) != std::string::npos;
        }))
      continue;
    for (const char letter : letters)
      replace_all(form.pattern, std::string{'%', letter}, std::string{'%', '-', letter});
  }
  if (in(kOrders[0]).is_possible && in(kOrders[1]).is_possible && steady(possible()).size() > 1)
    form.order.reset();
  form.has_several_zones = has_several_zones_;
  form.is_duration = stamp.period == kDay && in(order).latest >= kDay;
  return form;
}

}  // namespace ergon::io
