#include "io/text/layout.hpp"

#include <algorithm>
#include <span>

#include "core/errors.hpp"

namespace ergon::io {
namespace {

/// How many cells of the first record are also in their column further down.
std::size_t recurring_cells(std::span<const Record> records) {
  std::size_t count = 0;
  const auto& cells = records.front().cells;
  for (std::size_t j = 0; j < cells.size(); ++j) {
    const auto repeats = [&](const Record& other) {
      return other.cells.size() == cells.size() && other.cells[j] == cells[j];
    };
    count += !cells[j].empty() && std::ranges::any_of(records.subspan(1), repeats) ? 1 : 0;
  }
  return count;
}

std::size_t filled_cells(const Record& record) {
  return record.cells.size() - std::ranges::count(record.cells, "");
}

}  // namespace

Error header_in_doubt(const std::string& file, const Record& record) {
  return bad_input(
      "{}, line {} may be a header or a row of data. Pass `header = true` or `header = false`.",
      file, record.line);
}

Error two_headers(const std::string& file, const Record& first, const Record& second) {
  return bad_input(
      "{}: lines {} and {} both look like the header. Pass `skip_lines = {}` if the first is a "
      "title; otherwise fix or delete line {}.",
      file, first.line, second.line, second.line - 1, second.line);
}

Start find_start_among_words(const std::vector<Record>& records, std::size_t width,
                             const std::string& file) {
  const auto is_title = [&](const Record& record) {
    return record.cells.size() + 1 < width || record.cells.size() > width + 1 ||
           (filled_cells(record) == 1 && !record.cells[0].empty() &&
            filled_cells(records.back()) > 1);
  };
  auto rest = std::span(std::ranges::find_if_not(records, is_title), records.end());
  if (rest.empty()) rest = records;
  const auto index = records.size() - rest.size();

  const auto filled = filled_cells(rest.front());
  const auto recurring = recurring_cells(rest);
  if (2 * recurring > filled) return {.header = std::nullopt, .first_row = index};
  if (2 * recurring == filled) throw header_in_doubt(file, rest.front());
  if (filled > 1 && rest.size() > 10 && recurring_cells(rest.subspan(1)) == 0 &&
      recurring_cells(rest.subspan(2)) == filled_cells(rest[2]))
    throw two_headers(file, rest[0], rest[1]);
  return {.header = index, .first_row = index + 1};
}

}  // namespace ergon::io
