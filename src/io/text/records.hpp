#pragma once

#include <arrow/csv/options.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ergon::io {

/// One row of a text table, which may span lines.
struct Record {
  std::vector<std::string> cells;  ///< Trimmed.
  std::size_t offset = 0;
  std::int64_t line = 0;
  std::size_t size = 0;  ///< With its line end.
};

arrow::csv::ParseOptions parse_options(char delimiter);

/// CR, LF and CRLF each end a line.
std::int64_t count_lines(std::string_view text);

/// The offset that is `lines` lines on from `offset`.
std::size_t skip_lines(std::string_view text, std::size_t offset, std::int64_t lines);

/// The first `most` records that are not blank, of any widths. `text` starts at `line`. Unless
/// `is_all`, a last record without its line end is incomplete and left out.
std::vector<Record> split_records(std::string_view text, bool is_all, char delimiter,
                                  std::int64_t line, std::size_t most);

}  // namespace ergon::io
