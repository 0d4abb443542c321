#include "io/faults.hpp"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include "core/errors.hpp"
#include "io/batches.hpp"

namespace ergon::io {
namespace {

std::string text_at(const arrow::RecordBatch& batch, std::size_t column, std::int64_t row) {
  return std::string(trim(to_text(batch.column(static_cast<int>(column)))->GetView(row)));
}

}  // namespace

std::string point_at(const Source& source, const arrow::RecordBatch& batch, std::size_t column,
                     std::int64_t row) {
  const auto& heading = source.heading();
  return fmt::format("{}, {}, column {}: {}", heading.file, source.place(row),
                     in_quotes(heading.columns[column]), in_quotes(text_at(batch, column, row)));
}

std::string bad_cell(const Source& source, const arrow::RecordBatch& batch, std::size_t column,
                     std::int64_t row, std::string_view or_else) {
  const auto cell = text_at(batch, column, row);
  std::string_view fault = "is not a number. Fix the cell";
  if (parse_number(cell, source.heading().style)) {
    fault = "is infinite. Fix the cell";
  } else if (is_number_in_any_style(cell)) {
    fault = "is not written like the file's other numbers. Fix the cell, or set `decimal`";
  }
  return fmt::format("{} {}{}.", point_at(source, batch, column, row), fault, or_else);
}

Error no_rows(const Heading& heading) {
  return bad_input("{} has no rows. Add the data.", heading.file);
}

void read_weights(const Source& source, const arrow::RecordBatch& batch, std::size_t column,
                  std::span<double> weights) {
  const auto counts =
      to_numbers(batch.column(static_cast<int>(column)), source.heading().style, weights);
  if (counts.first_bad)
    throw bad_input("{}", bad_cell(source, batch, column, *counts.first_bad, ""));
  const auto bad = std::ranges::find_if(weights, [](double weight) { return !(weight >= 0); });
  if (bad == weights.end()) return;
  throw bad_input("{} is a {} weight. Give each row a count from 0 up.",
                  point_at(source, batch, column, bad - weights.begin()),
                  *bad < 0 ? "negative" : "missing");
}

std::optional<std::size_t> find_counts(const Heading& heading) {
  const auto found = std::ranges::find_if(heading.columns, [](const auto& column) {
    const auto name = lower_case(column);
    return name == "n" || name == "freq" || name == "frequency" || name == "count" ||
           name == "counts";
  });
  if (found == heading.columns.end()) return std::nullopt;
  return found - heading.columns.begin();
}

}  // namespace ergon::io
