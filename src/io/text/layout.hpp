#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ergon/error.hpp"
#include "io/source.hpp"
#include "io/text/records.hpp"

namespace ergon::io {

/// Where a text table's rows start, and what its columns are.
struct TextLayout {
  Heading heading;
  std::size_t width = 0;   ///< Cells in a row; any past the heading's columns must be empty.
  std::size_t offset = 0;  ///< Of the first row.
  std::int64_t line = 1;
  /// Whether rows leave missing cells empty. A row of only separators is then a row, with every
  /// cell missing; otherwise it is a spreadsheet's empty row.
  bool has_empty_cells = false;
  bool matches_header = true;  ///< Whether rows have as many cells as any header.
  bool is_style_known = true;  ///< Whether some number shows which decimal mark the file has.
};

/// `head` is the start of the file, or `is_all` of it. Throws where the layout is ambiguous.
TextLayout detect_layout(std::string_view head, bool is_all, const TextFormat& format,
                         const std::string& file);

/// The delimiter under which the records have one width and the most numbers.
char detect_delimiter(std::string_view head, bool is_all);

/// The commonest number of cells. A tie goes to the later records, which are data and not titles.
std::size_t usual_width(const std::vector<Record>& records);

/// Nothing if no cell tells.
std::optional<NumberStyle> number_style_of(const std::vector<Record>& rows);

/// `delimiter` is 0 for the text in a table that has none. Throws if plain numbers are in doubt.
NumberStyle detect_number_style(const std::vector<Record>& rows, char delimiter,
                                const TextFormat& format, const std::string& file);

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
