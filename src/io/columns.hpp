#pragma once

#include <span>

#include "ergon/error.hpp"
#include "io/clock.hpp"
#include "io/source.hpp"

// What a table's columns are for, and what can be wrong with their cells. A place is in the
// source's latest batch.
namespace ergon::io {

/// Is told each row that has a bad cell, and what is wrong.
using RowFailure = std::function<void(std::int64_t row, const std::string& message)>;

/// The file, line and column, and then the cell in quotes.
std::string point_at(const Source& source, const arrow::RecordBatch& batch, std::size_t column,
                     std::int64_t row);

/// Why a cell is no usable number. `or_else` is another remedy.
std::string bad_cell(const Source& source, const arrow::RecordBatch& batch, std::size_t column,
                     std::int64_t row, std::string_view or_else);

/// Reads a column of time stamps.
void read_times(const Source& source, const arrow::RecordBatch& batch, std::size_t column,
                Clock& clock, std::span<double> times, const RowFailure& fail);

std::string bad_date(const Source& source, const arrow::RecordBatch& batch, std::size_t column,
                     std::int64_t row);

/// A `RowFailure` that throws.
[[noreturn]] void refuse_row(std::int64_t row, const std::string& message);

Error no_rows(const Heading& heading);

/// Throws for a weight that is missing or negative.
void read_weights(const Source& source, const arrow::RecordBatch& batch, std::size_t column,
                  std::span<double> weights, const RowFailure& fail);

/// A column whose name says that it counts the rows, as in a contingency table.
std::optional<std::size_t> find_counts(const Heading& heading);

/// Whether a numeric column labels or dates its rows, and does not measure them.
bool is_identifier(std::string_view name, bool is_unnamed_first, std::span<const double> values);

/// `name`, lengthened until it is none of `names`.
std::string unused_name(std::string name, const std::vector<std::string>& names);

}  // namespace ergon::io
