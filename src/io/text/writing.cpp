#include "io/text/writing.hpp"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <fmt/compile.h>

#include "io/batches.hpp"
#include "io/cells/amounts.hpp"

namespace ergon::io {
namespace {

/// Any of the usual separators forces quotes, since a spreadsheet may split at its locale's own.
void append_cell(std::string& text, std::string_view cell, char delimiter) {
  const bool splits = cell.find_first_of(",;\t\"\r\n") != std::string_view::npos;
  if (!splits || (delimiter != ',' && parse_number(cell, {.decimal = ',', .grouped = true}))) {
    text += cell;
  } else {
    text += '"';
    for (const char c : cell) text.append(c == '"' ? 2 : 1, c);
    text += '"';
  }
  text += delimiter;
}

void append_value(std::string& text, const arrow::Array& column, std::int64_t row, char delimiter) {
  if (column.IsNull(row)) {
    text += delimiter;
  } else if (column.type_id() == arrow::Type::DOUBLE) {
    const double value = static_cast<const arrow::DoubleArray&>(column).Value(row);
    std::array<char, 32> digits{'N', 'A'};
    text.append(digits.data(), std::isnan(value)
                                   ? &digits[2]
                                   : fmt::format_to(digits.data(), FMT_COMPILE("{}"), value));
    text += delimiter;
  } else {
    const auto cell = static_cast<const arrow::StringArray&>(column).GetView(row);
    const auto guarded = guard_formula(cell);
    const bool is_safe = guarded == cell || cell.starts_with('\'') || is_sure_amount(trim(cell));
    append_cell(text, is_safe ? cell : guarded, delimiter);
  }
}

}  // namespace

std::string header_text(const arrow::RecordBatch& batch, char delimiter) {
  std::string text;
  for (const auto& name : batch.schema()->field_names())
    append_cell(text, guard_formula(name), delimiter);
  text.back() = '\n';
  return text;
}

std::string rows_text(const arrow::RecordBatch& batch, char delimiter) {
  arrow::ArrayVector columns = batch.columns();
  for (auto& column : columns) {
    if (column->type_id() != arrow::Type::DOUBLE) column = to_text(column);
  }
  std::string text;
  for (std::int64_t row = 0; row < batch.num_rows(); ++row) {
    for (const auto& column : columns) append_value(text, *column, row, delimiter);
    text.back() = '\n';
  }
  return text;
}

char delimiter_for(const std::filesystem::path& path, char usual) {
  const auto name = lower_case(path.filename().string());
  return name.ends_with(".tsv") || name.ends_with(".tsv.gz") ? '\t' : usual;
}

}  // namespace ergon::io
