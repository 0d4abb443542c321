// Dates that are later than those of training. New rows have them by nature.

#include "columns/schema.hpp"

#include <array>
#include <chrono>
#include <set>

namespace ergon {
namespace {

/// Whether a column's `cells` say the year, quarter or month of `seconds`: as numbers counted from
/// any origin, or as names. A price that changes each month does not.
bool restates(const Tensor& cells, bool are_names, const Tensor& seconds) {
  // A year, a quarter, a month, months in a row, and 202403.
  std::array<std::set<double>, 5> fields;
  std::array<std::set<double>, 5> origins;
  std::set<std::pair<int, double>> names;
  std::set<double> values;
  const auto all = to_vector(cells);
  for (std::size_t row = 0; const double time : to_vector(seconds)) {
    const double cell = all[row++];
    if (std::isnan(cell) || !(std::abs(time) < 1e12)) continue;
    const std::chrono::year_month_day day(
        std::chrono::sys_days(std::chrono::days(std::llround(std::floor(time / DatePart::kDay)))));
    const auto year = static_cast<int>(day.year());
    const auto month = static_cast<int>(static_cast<unsigned>(day.month()));
    for (std::size_t i = 0;
         const int field : {year, (month + 2) / 3, month, 12 * year + month, 100 * year + month}) {
      fields.at(i).insert(field);
      origins.at(i++).insert(field - cell);
    }
    names.emplace(month, cell);
    values.insert(cell);
    if (names.size() > 12 && std::ranges::min(origins, {}, &std::set<double>::size).size() > 1)
      return false;
  }
  // Any constant fits one year, and any flag that changed on the first fits two months.
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (origins.at(i).size() == 1 &&
        (origins.at(i).contains(0) || fields.at(i).size() > (i == 0 ? 1 : 2)))
      return true;
  }
  return are_names && names.size() == fields[2].size() && values.size() > 2 &&
         cells.numel() >= 5 * std::ssize(names);
}

}  // namespace

void Schema::allow_later_dates(const Tensor& x, const std::vector<std::size_t>& dates) {
  if (dates.empty()) return;
  if (points_.size(0) != kPoints) use_points();
  const auto parts = parts_of(x);
  last_dates_.set_data(at::full({parts.size(1)}, Range::kUnbounded, at::kDouble));
  dated_by_.set_data(table("part_columns").to(at::kDouble));
  later_costs_.set_data(at::zeros_like(last_dates_));
  stand_ins_.set_data(parts.new_zeros({kPoints, parts.size(1)}));
  for (std::int64_t i = 0; i < parts.size(1); ++i) {
    const auto& transform = transforms_[i];
    const bool is_date = std::ranges::count(dates, transform.column) > 0;
    const auto date = std::ranges::find_if(dates, [&](std::int64_t column) {
      return is_date
                 ? column == transform.column
                 : restates(x.select(1, transform.column),
                            transform.type == Transform::Type::categorical, x.select(1, column));
    });
    // The time since another date means the same later on.
    if (date == dates.end() || transform.is<Remainder>()) continue;
    const auto cells = x.select(1, static_cast<std::int64_t>(*date));
    const auto known = cells.argsort().slice(0, 0, (~cells.isnan()).sum().item<std::int64_t>());
    if (known.numel() == 0) continue;
    // So does a weekday or a time of day, once the data has gone round it twice.
    const auto sorted = cells.take(known);
    const auto* part = transform.as<DatePart>();
    const double cycle = part == nullptr ? 0 : part->period * std::max(part->divisor, 1.0);
    if (cycle > 0 && scalar(sorted[-1] - sorted[0]) >= 2 * cycle) continue;
    auto own = parts.select(1, i).take(known);
    own = at::where(own.isnan(), own.nanmedian(), own);
    last_dates_[i] = sorted[-1];
    dated_by_[i] = static_cast<double>(*date);
    if (is_date) later_costs_[i] = std::log(std::get<0>(at::_unique(own)).numel());
    stand_ins_.select(1, i).copy_(
        own.take(((at::arange(kPoints, at::kDouble) + 0.5) * own.numel() / kPoints).to(at::kLong)));
  }
}

Tensor Schema::is_later(const Tensor& x) const {
  if (last_dates_.numel() == 0)
    return at::zeros_like(x.index_select(1, table("part_columns")), at::kBool);
  return x.index_select(1, dated_by_.to(at::kLong)) > last_dates_;
}

bool Schema::restates_a_date(std::int64_t transform) const {
  return dated_by_.numel() > 0 &&
         dated_by_[transform].item<std::int64_t>() != transforms_[transform].column;
}

Schema::Encoded Schema::observed(const Tensor& x) const {
  if (last_dates_.numel() == 0) return x_to_y(x);
  const auto later = is_later(x);
  const auto [y, offsets] = parts_to_y(parts_of(x).masked_fill(later, NAN));
  return {.y = y, .offsets = offsets + later.type_as(x).mv(later_costs_)};
}

Tensor Schema::filled(const Tensor& x, const Tensor& drawn) const {
  auto rows = at::where(x.isnan(), drawn, x);
  if (last_dates_.numel() == 0) return rows;
  // A date that follows a later one was drawn to follow another.
  const auto flat = rows.flatten(0, -2);
  for (const auto& transform : transforms_) {
    const auto* remainder = transform.as<Remainder>();
    if (remainder == nullptr) continue;
    auto follows = at::zeros_like(x.select(-1, 0), at::kBool);
    for (const auto source : remainder->sum.sources)
      follows |=
          x.select(-1, source) > last_dates_.masked_select(table("part_columns") == source).min();
    const auto moves = remainder->sum.of(flat) - remainder->sum.of(drawn.flatten(0, -2));
    auto cells = rows.select(-1, transform.column);
    cells += moves.view_as(cells) * (follows & x.select(-1, transform.column).isnan());
  }
  return rows;
}

}  // namespace ergon
