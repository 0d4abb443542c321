#pragma once

#include "io/source.hpp"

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
};

/// `head` is the start of the file, or `is_all` of it. Throws where the layout is ambiguous.
TextLayout detect_layout(std::string_view head, bool is_all, const TextFormat& format,
                         const std::string& file);

}  // namespace ergon::io
