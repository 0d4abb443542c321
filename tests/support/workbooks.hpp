#pragma once

#include <zip.h>

#include <string>
#include <utility>
#include <vector>

namespace ergon::test {

/// An .xlsx file, from what is inside its XML elements. `book` follows the first sheet's entry.
inline std::string workbook_of(const std::string& rows, const std::string& strings = {},
                               const std::string& styles = {}, const std::string& book = {}) {
  const std::vector<std::pair<const char*, std::string>> parts{
      {"xl/workbook.xml",
       R"(<workbook xmlns:r="r"><sheet name="Data" r:id="a"/>)" + book + "</workbook>"},
      {"xl/_rels/workbook.xml.rels",
       R"(<all><one Id="a" Target="sheets/own.xml"/><one Type="x/styles" Target="/xl/styles.xml"/>)"
       R"(<one Type="x/sharedStrings" Target="strings.xml"/></all>)"},
      {"xl/sheets/own.xml", "<sheetData>" + rows + "</sheetData>"},
      {"xl/strings.xml", "<sst>" + strings + "</sst>"},
      {"xl/styles.xml", "<styleSheet>" + styles + "</styleSheet>"}};
  auto* const memory = zip_source_buffer_create(nullptr, 0, 0, nullptr);
  zip_source_keep(memory);
  auto* const archive = zip_open_from_source(memory, ZIP_TRUNCATE, nullptr);
  for (const auto& [name, text] : parts)
    zip_file_add(archive, name, zip_source_buffer(archive, text.data(), text.size(), 0), 0);
  zip_close(archive);
  zip_stat_t facts{};
  zip_source_stat(memory, &facts);
  std::string bytes(facts.size, '\0');
  zip_source_open(memory);
  zip_source_read(memory, bytes.data(), bytes.size());
  zip_source_close(memory);
  zip_source_free(memory);
  return bytes;
}

}  // namespace ergon::test
