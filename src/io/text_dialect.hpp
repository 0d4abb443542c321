#pragma once

#include "ergon/io.hpp"
#include "io/cells.hpp"
#include "io/text_records.hpp"

// How a text table separates its cells and writes its numbers, judged from its first records.
namespace ergon::io {

/// The delimiter under which the records have one width and the most numbers.
char detect_delimiter(std::string_view head, bool is_all);

/// The commonest number of cells. A tie goes to the later records, which are data and not titles.
std::size_t usual_width(const std::vector<Record>& records);

NumberStyle detect_number_style(const std::vector<Record>& rows, char delimiter,
                                const TextFormat& format, const std::string& file);

}  // namespace ergon::io
