#pragma once

#include "io/cells/candidate.hpp"

namespace ergon::io {

inline constexpr std::string_view kIdentifiers =
    "identifiers or times (`columns` can bring them back)";

/// What a column of so many `rows` is, if it should not be modelled unasked. Otherwise empty.
std::string_view reason_to_leave(const Candidate& column, const Heading& heading,
                                 const ReadOptions& options, std::int64_t rows);

}  // namespace ergon::io
