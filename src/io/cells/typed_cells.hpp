#pragma once

#include <arrow/type_fwd.h>

#include "io/batches.hpp"

// Filling a column's gaps in its own Arrow type. `[N]` fills are NaN where a cell stays, and such a
// cell is copied, never converted. Each gives null if the type cannot hold such values.
namespace ergon::io {

/// The lowest and highest numbers that a type holds, in seconds if it has a unit.
std::pair<double, double> range_of(const arrow::DataType& type);

/// Durations and dates are in seconds. A value is rounded to the nearest that the type has.
std::shared_ptr<arrow::Array> with_numbers(const std::shared_ptr<arrow::Array>& column,
                                           const Tensor& fills);

/// For a column that holds its values as they are written: as text, or as 20240309.
std::shared_ptr<arrow::Array> with_spelt(const std::shared_ptr<arrow::Array>& column,
                                         const Tensor& fills, const Spelling& spell);

/// The fills are places in `levels`.
std::shared_ptr<arrow::Array> with_level_names(const std::shared_ptr<arrow::Array>& column,
                                               const Tensor& fills,
                                               const std::vector<std::string>& levels);

}  // namespace ergon::io
