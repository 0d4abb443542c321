#pragma once

#include "io/cells/candidate.hpp"

namespace ergon::io {

/// What a column of so many `rows` is, if it should not be modelled unasked. Otherwise empty.
std::string_view reason_to_leave(const Candidate& column, const Heading& heading,
                                 const ReadOptions& options, std::int64_t rows);

}  // namespace ergon::io
