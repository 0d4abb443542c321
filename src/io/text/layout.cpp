#include "io/text/layout.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

#include "core/errors.hpp"
#include "core/limits.hpp"
#include "io/cells/amounts.hpp"

namespace ergon::io {
namespace {

constexpr std::size_t kSampledRecords = 500;

bool is_word(std::string_view cell) { return !is_missing(cell) && !is_sure_amount(cell); }

/// Tells headers and titles from rows, by what they hold in the columns that are mostly numbers.
class RecordJudge {
 public:
  RecordJudge(const std::vector<Record>& records, std::size_t width) : width_(width) {
    for (std::size_t j = 0; j < width; ++j) {
      int numbers = 0;
      int words = 0;
      for (const auto& record : records) {
        if (record.cells.size() != width) continue;
        numbers += is_sure_amount(record.cells[j]) ? 1 : 0;
        words += is_word(record.cells[j]) ? 1 : 0;
      }
      if (numbers > 0 && numbers + 2 >= words) numeric_.push_back(j);
    }
  }

  [[nodiscard]] bool sees_numbers() const { return !numeric_.empty(); }

  [[nodiscard]] std::size_t words(const Record& record) const { return count(record, is_word); }
  [[nodiscard]] std::size_t numbers(const Record& record) const {
    return count(record, is_sure_amount);
  }

  [[nodiscard]] bool is_row(const Record& record) const {
    return record.cells.size() == width_ && 2 * numbers(record) >= numeric_.size() &&
           words(record) == 0;
  }

  /// A header may lack the index column's name, or differ by a trailing separator.
  [[nodiscard]] bool may_be_header(const Record& record) const {
    const auto size = record.cells.size();
    const bool fits = size == width_ || (size + 1 == width_ && size > 1) ||
                      (size == width_ + 1 && record.cells.back().empty());
    const auto filled = std::ranges::count_if(record.cells, std::not_fn(&std::string::empty));
    return fits && words(record) > 0 && (filled > 1 || width_ <= 2);
  }

  /// Whether the numbers are like the labels 0, 1, 2 or 2019, 2020, 2021: evenly rising.
  [[nodiscard]] bool counts_up(const Record& record) const {
    std::vector<double> values;
    for (const auto j : numeric_) {
      if (j >= record.cells.size()) break;
      if (const auto value = parse_number(record.cells[j], {})) values.push_back(*value);
    }
    if (values.size() < 2) return false;
    const double stride = values[1] - values[0];
    for (std::size_t i = 1; i < values.size(); ++i) {
      if (!(std::abs(values[i] - values[i - 1] - stride) < 1e-6 * stride)) return false;
    }
    return values.size() > 2 || (stride == 1 && values[0] == std::round(values[0]));
  }

 private:
  std::size_t count(const Record& record, bool (*test)(std::string_view)) const {
    return std::ranges::count_if(
        numeric_, [&](std::size_t j) { return j < record.cells.size() && test(record.cells[j]); });
  }

  std::size_t width_;
  std::vector<std::size_t> numeric_;
};

/// The record above the first clear row that has the most words where rows have numbers.
std::optional<std::size_t> find_named_header(std::span<const Record> above,
                                             const RecordJudge& judge, const std::string& file) {
  std::optional<std::size_t> header;
  for (std::size_t i = 0; i < above.size(); ++i) {
    if (!judge.may_be_header(above[i])) continue;
    const auto* rival = header ? &above[*header] : nullptr;
    if (rival == nullptr || judge.words(above[i]) > judge.words(*rival) ||
        rival->cells[0].starts_with('#')) {
      header = i;
    } else if (judge.words(above[i]) == judge.words(*rival)) {
      throw two_headers(file, *rival, above[i]);
    }
  }
  if (header && judge.numbers(above[*header]) >= judge.words(above[*header])) {
    throw header_in_doubt(file, above[*header]);
  }
  return header;
}

Start find_start(const std::vector<Record>& records, std::size_t width, const TextFormat& format,
                 const std::string& file) {
  const RecordJudge judge(records, width);
  if (format.header == false) return {};
  if (format.header == true) return {.header = 0, .first_row = 1};
  if (!judge.sees_numbers()) return find_start_among_words(records, width, file);

  const auto row = std::ranges::find_if(records, [&](const auto& r) { return judge.is_row(r); });
  if (const auto header = find_named_header({records.begin(), row}, judge, file)) {
    return {.header = header, .first_row = *header + 1};
  }

  const auto first = std::ranges::find_if(records, [](const Record& record) {
    return std::ranges::any_of(record.cells, is_sure_amount);
  });
  const auto index = static_cast<std::size_t>(first - records.begin());
  if (width == 2 && index > 0 && !format.delimiter && records[index - 1].cells.size() == 1 &&
      std::ranges::all_of(first, records.end(), [](const Record& record) {
        return std::ranges::none_of(record.cells,
                                    [](const auto& c) { return c.find('.') != c.npos; });
      })) {
    throw bad_input(
        "{} may be one column with decimal commas, or two columns under a title. Pass "
        "`delimiter = ';'` for the first, or `skip_lines = {}` for the second.",
        file, first->line - 1);
  }
  if (judge.counts_up(*first) &&
      std::none_of(first + 1, records.end(), [&](const auto& r) { return judge.counts_up(r); })) {
    // pandas calls unnamed columns 0, 1, 2.
    const auto& cells = first->cells;
    if (cells[cells[0].empty() ? 1 : 0] != "0") throw header_in_doubt(file, *first);
    return {.header = index, .first_row = index + 1};
  }
  return {.header = std::nullopt, .first_row = index};
}

std::vector<std::string> column_names(const Record* header, std::span<const Record> rows,
                                      std::size_t width) {
  const bool trailing_separator = width > 1 && std::ranges::all_of(rows, [&](const Record& row) {
                                    return row.cells.size() != width || row.cells.back().empty();
                                  });
  std::vector<std::string> names =
      header != nullptr ? header->cells : std::vector<std::string>(width);
  // R leaves out the name of its column of row names.
  if (names.size() + 1 == width && !trailing_separator) names.insert(names.begin(), "");
  names.resize(width);
  if (trailing_separator && names.back().empty()) names.pop_back();

  if (names[0].starts_with("# ")) names[0].erase(0, 2);  // As numpy.savetxt writes it.
  for (auto& name : names) {
    // After "a, " a quote is no longer the start of the cell, so the parser has left it in.
    if (name.size() > 2 && name.starts_with('"') && name.ends_with('"')) {
      name = name.substr(1, name.size() - 2);
    }
    name = std::string(unguard_formula(name));
  }
  return names;
}

}  // namespace

TextLayout detect_layout(std::string_view head, bool is_all, const TextFormat& format,
                         const std::string& file) {
  if (head.find('\0') != std::string_view::npos) {
    throw bad_input(
        "{} is not UTF-8 text. If it is UTF-16, pass `encoding = utf-16`. Otherwise save a table "
        "as CSV or .xlsx, and a picture as PNG or JPEG.",
        file);
  }
  const auto skipped = skip_lines(
      head, head.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0, format.skip_lines);
  const auto text = head.substr(skipped);
  const char delimiter = format.delimiter ? *format.delimiter : detect_delimiter(text, is_all);
  auto records = split_records(text, is_all, delimiter, 1 + format.skip_lines, kSampledRecords);
  if (records.empty()) {
    throw is_all ? bad_input("{} is empty. Give a table with a row for each observation.", file)
                 : bad_input("{} has no row in its first {} bytes, which is the limit for one.",
                             file, kLongestRow);
  }
  const auto width = usual_width(records);
  if (std::cmp_greater(width, kMostFileColumns)) {
    throw bad_input("{} has {} columns, and the limit is {}.", file, width, kMostFileColumns);
  }

  // numpy.savetxt starts its header with "# ".
  if (auto& cells = records[0].cells; delimiter == ' ' && cells[0] == "#" && cells.size() > 1)
    cells.erase(cells.begin());

  const auto start = find_start(records, width, format, file);
  const std::vector<Record> rows(records.begin() + static_cast<std::ptrdiff_t>(start.first_row),
                                 records.end());
  if (rows.empty()) throw NoRows(bad_input("{} has a header but no rows. Add the data.", file));
  const auto* header = start.header ? &records[*start.header] : nullptr;
  if (header != nullptr && (header->cells.size() > width + 1 || header->cells.size() + 1 < width)) {
    throw bad_input(
        "{}, line {}: the header has {} cells, but rows have {}. Fix it, or pass "
        "`skip_lines`.",
        file, header->line, header->cells.size(), width);
  }

  Heading heading{.file = file,
                  .columns = column_names(header, rows, width),
                  .named = header != nullptr,
                  .delimiter = delimiter,
                  .style = detect_number_style(rows, delimiter, format, file)};
  if (const auto top = start.header.value_or(start.first_row); top > 0) {
    heading.notices.emplace_back("title_skipped",
                                 fmt::format("Skipped the text above line {}.", records[top].line));
  }
  if (header != nullptr && !format.header && std::ranges::any_of(header->cells, is_sure_amount)) {
    heading.notices.emplace_back(
        "header_assumed",
        fmt::format("Line {0} is taken for the header, though it has numbers. If it is a title, "
                    "pass `skip_lines = {0}`.",
                    header->line));
  }
  if (header == nullptr && !format.header) {
    heading.notices.emplace_back("no_header",
                                 "The file has no header, so its columns are x1, x2 and so on.");
  }
  const bool has_empty_cells = std::ranges::any_of(rows, [&](const Record& row) {
    return std::ranges::any_of(row.cells | std::views::take(heading.columns.size()),
                               &std::string::empty);
  });
  const auto offset = header != nullptr ? header->offset + header->size : rows[0].offset;
  return {.heading = std::move(heading),
          .width = width,
          .offset = skipped + offset,
          .line = 1 + count_lines(head.substr(0, skipped + offset)),
          .has_empty_cells = has_empty_cells,
          .matches_header = header == nullptr || header->cells.size() == width,
          .is_style_known = format.decimal || delimiter == ',' || number_style_of(rows)};
}

}  // namespace ergon::io
