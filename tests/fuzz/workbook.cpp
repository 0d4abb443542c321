#include "io/workbook.hpp"

#include <array>
#include <sstream>

#include "tests/fuzz/fuzz.hpp"
#include "tests/support/workbooks.hpp"

/// A zip's checksums would stop most changes, so other text is zipped here: a line for each part.
void ergon::test::parse(const std::string& text) {
  std::array<std::string, 4> parts;
  std::istringstream lines(text);
  for (auto& part : parts) std::getline(lines, part);
  io::read_sheet(
      text.starts_with("PK") ? text : workbook_of(parts[0], parts[1], parts[2], parts[3]),
      "the file", "", '.');
}
