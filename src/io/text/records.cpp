#include "io/text/records.hpp"

#include <arrow/csv/parser.h>

#include <algorithm>

#include "io/cells/cells.hpp"

namespace ergon::io {

arrow::csv::ParseOptions parse_options(char delimiter) {
  auto options = arrow::csv::ParseOptions::Defaults();
  options.delimiter = delimiter;
  options.newlines_in_values = true;
  options.ignore_empty_lines = false;  // They count towards line numbers.
  return options;
}

std::int64_t count_lines(std::string_view text) {
  std::int64_t lines = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' || (text[i] == '\n' && (i == 0 || text[i - 1] != '\r'))) ++lines;
  }
  return lines;
}

std::size_t skip_lines(std::string_view text, std::size_t offset, std::int64_t lines) {
  for (; lines > 0 && offset < text.size(); --lines) {
    offset = std::min(text.find_first_of("\r\n", offset), text.size());
    offset += text.substr(offset).starts_with("\r\n") ? 2 : 1;
  }
  return std::min(offset, text.size());
}

std::vector<Record> split_records(std::string_view text, bool is_all, char delimiter,
                                  std::int64_t line, std::size_t most) {
  std::vector<Record> records;
  for (std::size_t offset = 0; records.size() < most;) {
    const auto start = std::min(text.find_first_not_of("\r\n", offset), text.size());
    line += count_lines(text.substr(offset, start - offset));

    arrow::csv::BlockParser parser(parse_options(delimiter), /*num_cols=*/-1, /*first_row=*/-1,
                                   /*max_num_rows=*/1);
    std::uint32_t size = 0;
    const auto rest = text.substr(start);
    const auto status = is_all ? parser.ParseFinal(rest, &size) : parser.Parse(rest, &size);
    if (!status.ok() || parser.num_rows() == 0) break;

    Record record{.cells = {}, .offset = start, .line = line, .size = size};
    std::ignore = parser.VisitLastRow([&](const std::uint8_t* data, std::uint32_t length, bool) {
      record.cells.emplace_back(trim({reinterpret_cast<const char*>(data), length}));
      return arrow::Status::OK();
    });
    if (!std::ranges::all_of(record.cells, &std::string::empty))
      records.push_back(std::move(record));
    line += count_lines(rest.substr(0, size));
    offset = start + size;
  }
  return records;
}

}  // namespace ergon::io
