#pragma once

#include "ergon/model.hpp"
#include "io/table_reader.hpp"

namespace ergon::io {

/// The block's own columns with their missing cells filled, then `<column>_low` and `<column>_high`
/// (or `<column>_probability`) for each of the model's columns, empty where the cell was there.
/// With `as_text`, cells that were text stay the same text, and new numbers are written in the same
/// style.
std::shared_ptr<arrow::RecordBatch> filled_batch(const RowReader& reader,
                                                 const RowReader::Block& block,
                                                 const Imputation& imputation, bool as_text);

}  // namespace ergon::io
