#pragma once

#include <span>

#include "ergon/error.hpp"
#include "io/source.hpp"

// What a table's columns are for, and what can be wrong with their cells.
namespace ergon::io {

/// Is told each row that has a bad cell, and what is wrong.
using RowFailure = std::function<void(std::int64_t row, const std::string& message)>;

/// One column of a source's latest batch.
struct Cells {
  const Source* source = nullptr;
  const arrow::RecordBatch* batch = nullptr;
  std::size_t column = 0;

  [[nodiscard]] std::shared_ptr<arrow::Array> array() const;
  /// The file's, if the cells are text.
  [[nodiscard]] NumberStyle style() const;
  [[nodiscard]] std::string text(std::int64_t row) const;

  /// The file, line and column, and then the cell in quotes.
  [[nodiscard]] std::string point_at(std::int64_t row) const;
  /// Why a cell is no usable number. `or_else` is another remedy.
  [[nodiscard]] std::string bad_number(std::int64_t row, std::string_view or_else) const;
};

/// A `RowFailure` that throws.
[[noreturn]] void refuse_row(std::int64_t row, const std::string& message);

/// In any order.
void require_same_columns(const Heading& one, const Heading& other);

Error no_rows(const Heading& heading);

/// A column whose name says that it counts the rows, as in a contingency table.
std::optional<std::size_t> find_counts(const Heading& heading);

/// Whether a numeric column labels or dates its rows, and does not measure them.
bool is_identifier(std::string_view name, bool is_unnamed_first, std::span<const double> values);

/// `name`, lengthened until it is none of `names`.
std::string unused_name(std::string name, const std::vector<std::string>& names);

}  // namespace ergon::io
