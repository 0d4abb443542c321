#include "io/cells/candidate.hpp"

#include <arrow/record_batch.h>

#include <ranges>
#include <set>

#include "core/errors.hpp"
#include "core/limits.hpp"
#include "io/batches.hpp"
#include "io/cells/personal.hpp"

namespace ergon::io {
namespace {

constexpr std::size_t kExamples = 1000;
constexpr std::int64_t kWordsOfText = 1000;  // With no number among them.

std::string remedy(const Candidate& column, const Cells& cells) {
  return fmt::format(", or pass `{} = {}`",
                     column.kind == ColumnKinds::either ? "categorical" : "ignore",
                     in_quotes(cells.source->heading().columns[column.position]));
}

/// The value of a cell that is no plain number, if it has one.
std::optional<double> read_marked(Candidate& column, const Cells& cells, std::int64_t row,
                                  std::string_view cell) {
  const auto style = cells.style();
  auto number = parse_number(cell, style);
  if (!std::isfinite(number.value_or(0))) number.reset();
  const auto amount =
      column.takes_forms ? parse_amount(unguard_formula(cell), style.decimal) : std::nullopt;
  if (!number && column.fault.empty()) column.fault = cells.bad_number(row, remedy(column, cells));
  if (column.fault_as_amounts.empty() && (amount ? is_in_doubt(cell, style) : !number))
    column.fault_as_amounts = cells.bad_number(row, remedy(column, cells));
  if (!amount) return number;
  column.amounts.add(*amount, [&] { return cells.point_at(row); });
  column.amounts_among_words += is_number_in_any_style(cell) ? 0 : 1;
  return amount->value;
}

/// The batch's cells come last in `values`.
void read_marked(Candidate& column, const Cells& cells, std::span<const double> missing) {
  const auto text = to_text(cells.array());
  const auto values = std::span(column.values).last(text->length());
  for (std::int64_t row = 0, words = 0; row < text->length(); ++row) {
    const auto cell = cell_at(*text, row);
    if (std::isfinite(values[row]) || is_missing(cell) || is_marker(cell, cells.style(), missing))
      continue;
    const auto value = read_marked(column, cells, row, cell);
    if (value && std::ranges::count(missing, *value) == 0) values[row] = *value;
    if (!value && ++words > kWordsOfText && column.numbers + column.amounts.cells() == 0) return;
  }
}

void note_padded(Candidate& column, const arrow::StringArray& text) {
  const auto first = column.values.size() - text.length();
  for (std::int64_t row = 0; row < text.length(); ++row) {
    if (const auto cell = cell_at(text, row); is_padded(cell))
      column.padded.emplace_back(first + row, cell.size());
  }
}

/// Up to a few more than `kManyLevels`.
std::size_t different_cells(const Candidate& column) {
  if (column.spellings) return column.level_count();
  std::set<double> seen;
  for (const double value : column.values) {
    if (!std::isnan(value) && seen.size() <= kManyLevels) seen.insert(value);
  }
  return seen.size();
}

void settle_amounts(Candidate& column) {
  const auto different = different_cells(column);
  const auto others = column.words - column.amounts_among_words;
  // Among few levels, "10+ years" is one more, and no bad cell.
  if (!column.amounts.are_measured(different) ||
      (others > 0 &&
       (different <= kManyLevels || others >= column.numbers + column.amounts_among_words)))
    return;
  const auto conflict = column.amounts.conflict(
      std::ranges::count_if(column.values, [](double value) { return std::abs(value) > 0; }));
  // Among plain numbers, the one with a unit is the bad cell.
  if (!conflict.empty() && column.numbers >= column.words) return;
  column.numbers += column.amounts_among_words;
  column.words = others;
  const bool has_decimal_comma = column.form.has_decimal_comma;
  column.form = column.amounts.form();
  column.form.has_decimal_comma = has_decimal_comma;
  column.fault = column.fault_as_amounts;
  if (column.fault.empty() && !conflict.empty())
    column.fault = conflict + ", or name the column in `categorical` or `ignore`.";
}

/// A long column's spellings were dropped, since it seemed to be measurements.
void spell_again(Candidate& column, Spellings spellings) {
  std::vector<std::int32_t> codes;
  auto padded = column.padded.begin();
  for (const double value : column.values) {
    if (value >= 1e15 || spellings.all().size() > kMostLevels) return;
    const bool has_zeros = padded != column.padded.end() && padded->first == codes.size();
    const auto width = has_zeros ? (padded++)->second : 0;
    codes.push_back(std::isnan(value) ? Spellings::kMissing
                                      : spellings.code_of(fmt::format("{:0{}.0f}", value, width)));
  }
  column.spellings = std::move(spellings);
  column.codes = std::move(codes);
}

}  // namespace

void Candidate::read(const Cells& cells, std::span<const double> missing) {
  if (dates) dates->read(cells, missing);
  const auto array = cells.array();
  if (spellings) spellings->encode(*to_text(array), codes);
  // Spelling out every number of a long table would take most of the time.
  const bool is_measured =
      !numbers_may_be_levels && words == 0 && std::cmp_greater(numbers, kExamples);
  if (spellings && (level_count() > kMostLevels || is_measured)) {
    std::ranges::copy(spellings->all() | std::views::take(kExamples), std::back_inserter(examples));
    spellings.reset();
    codes = {};
  }
  const bool is_words = numbers + amounts.cells() == 0 && words > kWordsOfText;
  if (is_words && (kind != ColumnKinds::continuous || (dates && dates->is_date()))) return;

  values.resize(values.size() + array->length());
  const auto counts = to_numbers(array, {.decimal = cells.style().decimal},
                                 std::span(values).last(array->length()), missing);
  numbers += counts.numbers;
  words += counts.words;
  form.has_decimal_comma = cells.style().decimal == ',';
  if (counts.first_bad) read_marked(*this, cells, missing);
  if (counts.has_padded && takes_forms && !has_stated_kind) note_padded(*this, *to_text(array));
}

void Candidate::settle_form(const Spellings& unused) {
  if (dates && (dates->is_date() || dates->is_time_of_day())) {
    auto settled = dates->settle();
    is_date = dates->is_date();
    numbers += std::exchange(words, 0);
    std::tie(values, form, fault) =
        std::tuple(std::move(settled.seconds), settled.form, settled.fault);
    return;
  }
  settle_amounts(*this);
  const auto lies_within = [&](double low, double high) {
    return std::ranges::none_of(values, [&](double value) { return value < low || value > high; });
  };
  is_code = !padded.empty() && fault.empty() && !form.is_marked() && is_whole() &&
            lies_within(0, HUGE_VAL);
  if (is_code && !spellings) spell_again(*this, unused);
  form.is_within_one = lies_within(-1, 1) && !is_whole();
}

bool Candidate::is_whole() const {
  return std::ranges::all_of(values, [](double v) { return std::isnan(v) || v == std::round(v); });
}

bool Candidate::is_personal(std::string_view name) const {
  if (!form.pattern.empty() || is_date) return false;
  auto cells = spellings ? std::vector(spellings->all().begin(), spellings->all().end()) : examples;
  for (std::size_t i = 0; !spellings && examples.empty() && i < std::min(values.size(), kExamples);
       ++i) {
    if (!std::isnan(values[i])) cells.push_back(fmt::to_string(values[i]));
  }
  return io::is_personal(name, cells);
}

}  // namespace ergon::io
