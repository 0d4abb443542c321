#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <span>

#include "core/tensor.hpp"
#include "ergon/options.hpp"
#include "io/cells/cells.hpp"
#include "io/cells/form.hpp"

// Between Arrow's columns and tensors.
namespace ergon::io {

inline constexpr int kUuidBytes = 16;

using Spelling = std::function<std::string(double)>;

/// `[N, D]` rows as float64 columns, and as text where they have levels, a marked form or are
/// `dates`.
std::shared_ptr<arrow::RecordBatch> to_batch(const std::vector<std::string>& columns,
                                             const Tensor& rows, const Levels& levels = {},
                                             const std::vector<std::string>& dates = {},
                                             const Forms& forms = {});

/// NaN becomes the cell of `original` if there is one, and null otherwise.
std::shared_ptr<arrow::Array> text_cells(const Tensor& values, const Spelling& spell,
                                         const arrow::StringArray* original = nullptr);

/// In the form. A date that has none is ISO 8601, with the time unless all `values` are at
/// midnight.
Spelling spelling_of(const Form& form, bool is_date, const Tensor& values, char decimal = '.');

/// `text_cells` for the names of `[N]` levels.
std::shared_ptr<arrow::Array> level_cells(const Tensor& indices,
                                          const std::vector<std::string>& levels,
                                          const arrow::StringArray* original = nullptr);

/// What a column's cells turned out to be.
struct CellCounts {
  std::int64_t numbers = 0;  ///< In any style, and infinities too.
  std::int64_t words = 0;
  bool has_padded = false;  ///< Whether a number starts as 007 does.
  std::optional<std::int64_t>
      first_bad;  ///< The first that is neither missing nor a finite number.
};

/// Of a duration or a time stamp; 1 for any other type.
double ticks_a_second(const arrow::DataType& type);

/// A duration is in seconds. Writes NaN for a cell that is missing, bad or one of `missing`.
CellCounts to_numbers(const std::shared_ptr<arrow::Array>& cells, NumberStyle style,
                      std::span<double> values, std::span<const double> missing = {});

bool is_uuid(const arrow::DataType& type);

/// Trimmed, and empty for a null.
std::string_view cell_at(const arrow::StringArray& cells, std::int64_t row);

/// Any column as text, with nulls left null, durations in seconds and raw bytes in hexadecimal.
std::shared_ptr<arrow::StringArray> to_text(const std::shared_ptr<arrow::Array>& column);

}  // namespace ergon::io
