#include "io/cells/number_reader.hpp"

#include <arrow/array.h>

#include <cmath>

#include "core/errors.hpp"
#include "io/batches.hpp"
#include "io/cells/dates.hpp"

namespace ergon::io {
namespace {

constexpr std::int64_t kEnoughToJudge = 20;

bool is_nonzero(double value) { return std::abs(value) > 0; }

}  // namespace

void NumberReader::check_bare(const Cells& cells, std::span<const double> values,
                              const RowFailure& fail) {
  const auto first = std::ranges::find_if(values, is_nonzero);
  if (first == values.end()) return;
  has_bare_ = true;
  // 1343 might be 13:43, and 0.57 a share of a day. A program gives seconds.
  if (const auto& table = cells.source->heading(); !trained_.pattern.empty() && !table.is_typed()) {
    for (auto row = first - values.begin(); row < std::ssize(values); ++row) {
      if (is_nonzero(values[row]))
        fail(row, cells.point_at(row) + " is no time of day. Write it as 13:43.");
    }
  } else if (!trained_.pattern.empty() && notice_.empty()) {
    notice_ = cells.point_at(first - values.begin()) + " is read as seconds since midnight.";
  }
  if (!unit_.is_scale() || !notice_.empty()) return;
  const auto row = first - values.begin();
  if (unit_.is_per_cent() && !trained_.is_within_one &&
      std::ranges::count_if(values, is_nonzero) >= kEnoughToJudge &&
      std::ranges::none_of(values, [](double value) { return std::abs(value) > 1; }))
    fail(row,
         cells.point_at(row) +
             " seems to be a share of 1, but training had the column in per cent. Write 0.12 as "
             "12%.");
  notice_ =
      fmt::format("{} lacks the {} that the column had in training, and is read as if it had it.",
                  cells.point_at(row), in_quotes(unit_.name()));
}

/// A mark that is in doubt groups thousands if it did so in training.
std::optional<Amount> NumberReader::amount_in(std::string_view cell, NumberStyle style) const {
  if (!is_in_doubt(cell, style)) return parse_amount(cell, style.decimal);
  const char trained = trained_.has_decimal_comma ? ',' : '.';
  const auto amount = parse_amount(cell, style.is_settled ? style.decimal : trained);
  return trained_.group == "," && amount && !amount->form.group.empty() ? amount : std::nullopt;
}

std::string NumberReader::read_marked(const Cells& cells, std::int64_t row, std::string_view cell,
                                      double& value) {
  if (const auto time = trained_.pattern.empty() ? std::nullopt : time_of_day(cell)) {
    value = *time;
    return {};
  }
  const auto amount = amount_in(cell, cells.style());
  if (!amount) return cells.bad_number(row, "");
  const Unit unit(amount->form);
  if (!unit.is_none() && !unit_.is_none() && unit != unit_)
    return fmt::format("{} is in {}, but {} in {}. Convert it.", cells.point_at(row),
                       in_quotes(unit.name()),
                       Unit(trained_).is_none() ? "earlier cells are" : "training had the column",
                       in_quotes(unit_.name()));
  if (!unit.is_none() && unit_.is_none()) {
    // A stray letter must not pass for a unit.
    if (!unit.is_money() &&
        (has_bare_ || !unit.is_well_known() || (unit.is_scale() && !unit.is_per_cent())))
      return cells.bad_number(row, "");
    unit_ = unit;
    notice_ = fmt::format("{} is read as {}, since the column had no unit in training.",
                          cells.point_at(row), amount->value / (reads_shares() ? 100 : 1));
  }
  survey_.add(*amount, [] { return std::string(); });
  value = amount->value / (reads_shares() && !unit.is_none() ? 100 : 1);
  return {};
}

void NumberReader::read(const Cells& cells, std::span<double> values,
                        std::span<const double> missing, const RowFailure& fail) {
  const auto style = cells.style();
  const auto first_bad =
      to_numbers(cells.array(), {.decimal = style.decimal}, values, missing).first_bad;
  check_bare(cells, values, fail);
  if (!first_bad) return;
  const auto text = to_text(cells.array());
  for (auto row = *first_bad; row < std::ssize(values); ++row) {
    const auto cell = cell_at(*text, row);
    if (std::isfinite(values[row]) || is_missing(cell) || is_marker(cell, style, missing)) continue;
    const auto fault = read_marked(cells, row, unguard_formula(cell), values[row]);
    if (!fault.empty()) fail(row, fault);
    if (std::ranges::count(missing, values[row]) > 0) values[row] = NAN;
  }
}

Form NumberReader::form() const {
  if (survey_.cells() == 0) return has_bare_ ? Form() : trained_;
  auto form = survey_.form();
  form.scale = reads_shares() ? 100 : 1;
  return form;
}

void read_weights(const Cells& cells, std::span<double> weights, const RowFailure& fail) {
  NumberReader().read(cells, weights, {}, fail);
  for (std::int64_t row = 0; row < std::ssize(weights); ++row) {
    if (weights[row] < 0 || (std::isnan(weights[row]) && is_missing(cells.text(row))))
      fail(row, fmt::format("{} is a {} weight. Give each row a count from 0 up.",
                            cells.point_at(row), weights[row] < 0 ? "negative" : "missing"));
  }
}

}  // namespace ergon::io
