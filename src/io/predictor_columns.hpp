#pragma once

#include "io/cells/candidate.hpp"

// What only a predictor asks of a table's columns.
namespace ergon::io {

/// A number for each row, which is the same for equal cells, and NaN for an empty one: its level's
/// index, or its value. Empty for text that has too many spellings to have been kept.
std::vector<double> groups_of(const Candidate& column);

/// Whether a numeric target has a few whole values, which the other `columns` show to be in no
/// order.
bool names_classes(const Candidate& target, const std::vector<Candidate>& columns,
                   std::int64_t rows);

}  // namespace ergon::io
