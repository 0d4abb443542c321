#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ergon/error.hpp"
#include "io/text_records.hpp"

namespace ergon::io {

/// Which of a file's first records is the header, and which the first row.
struct Start {
  std::optional<std::size_t> header;
  std::size_t first_row = 0;
};

Error header_in_doubt(const std::string& file, const Record& record);
Error two_headers(const std::string& file, const Record& first, const Record& second);

/// For a table that has no numbers to go by: a level comes up again in its column, and a name does
/// not.
Start find_start_among_words(const std::vector<Record>& records, std::size_t width,
                             const std::string& file);

}  // namespace ergon::io
