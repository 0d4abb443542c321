#pragma once

#include "io/cells/candidate.hpp"

// What a user might not expect of how a table's columns were read.
namespace ergon::io {

/// Of digits that were taken for codes or dates.
void note_forms(const std::vector<Candidate>& columns, const Heading& heading, Notices& notices);

/// Of a column that had so many `spellings` of its `levels`. Its `name` is in quotes.
void note_doubtful_levels(const std::string& name, const std::vector<std::string>& levels,
                          std::size_t spellings, bool has_weights, Notices& notices);

}  // namespace ergon::io
