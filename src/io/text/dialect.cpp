#include "io/text/layout.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/errors.hpp"
#include "io/cells/amounts.hpp"

namespace ergon::io {
namespace {

constexpr std::size_t kDelimiterRecords = 50;

/// The share of cells that are numbers, counting none in records of an unusual width.
double number_share(const std::vector<Record>& records, std::size_t width) {
  double numbers = 0;
  for (const auto& record : records) {
    if (record.cells.size() != width) continue;
    numbers += static_cast<double>(std::ranges::count_if(record.cells, is_sure_amount));
  }
  return numbers / static_cast<double>(width * records.size());
}

/// For a table of words: the delimiter that gives the most records one width, if it is most of
/// them.
std::optional<char> most_regular(std::string_view delimiters, std::string_view head, bool is_all) {
  std::optional<char> best;
  // A space is also part of many cells, so it must split every record alike.
  double best_share = delimiters == " " ? 0.999 : 0.5;
  for (const char delimiter : delimiters) {
    const auto records = split_records(head, is_all, delimiter, 1, kDelimiterRecords);
    const auto width = usual_width(records);
    const auto regular = std::ranges::count(
        records, width, [](const Record& record) { return record.cells.size(); });
    const double share = static_cast<double>(regular) / static_cast<double>(records.size());
    if (width < 2 || share <= best_share) continue;
    best = delimiter;
    best_share = share;
  }
  return best;
}

std::int64_t cells_with_commas(const std::vector<Record>& rows) {
  std::int64_t count = 0;
  for (const auto& row : rows)
    count += std::ranges::count_if(row.cells, [](const std::string& cell) {
      return cell.find(',') != std::string::npos && parse_sure_amount(cell, '.');
    });
  return count;
}

}  // namespace

std::size_t usual_width(const std::vector<Record>& records) {
  std::map<std::size_t, int> counts;
  std::size_t usual = 0;
  for (const auto& record : records) {
    const int count = ++counts[record.cells.size()];
    if (count >= counts[usual]) usual = record.cells.size();
  }
  return usual;
}

char detect_delimiter(std::string_view head, bool is_all) {
  char best = ',';
  double best_share = 0;
  // A comma may be a decimal mark and a space part of a cell, so they lose ties.
  for (const char delimiter : {'\t', ';', '|', ',', ' '}) {
    if (delimiter == ' ' && best_share == 0) {
      if (const auto among_words = most_regular("\t;|,", head, is_all)) return *among_words;
    }
    if (head.find(delimiter) == std::string_view::npos || (delimiter == ' ' && best_share > 0))
      continue;
    const auto records = split_records(head, is_all, delimiter, 1, kDelimiterRecords);
    const auto width = usual_width(records);
    if (width < 2 && delimiter != ',') continue;
    // Splitting "1,5;a;2,5" at commas leaves numbers too, but leaves the real delimiter in cells.
    const bool splits_inside =
        delimiter == ',' && best_share > 0 && !records.empty() &&
        std::ranges::any_of(records.back().cells, [&](const auto& cell) {
          const auto at = cell.find(best);
          return at != std::string::npos && is_sure_amount(cell.substr(0, at));
        });
    const double share = records.empty() || splits_inside ? 0 : number_share(records, width);
    if (share > best_share) {
      best = delimiter;
      best_share = share;
    }
  }
  return best_share > 0 ? best : most_regular(" ", head, is_all).value_or(best);
}

std::optional<NumberStyle> number_style_of(const std::vector<Record>& rows) {
  struct Evidence {
    int cells = 0;
    bool grouped = false;
  };
  std::map<char, Evidence> evidence;
  for (const auto& row : rows) {
    for (const auto& cell : row.cells) {
      const auto with_point = parse_sure_amount(cell, '.');
      // Dollars and pounds have no decimal comma.
      const bool is_english = with_point && is_listed(" $ £ ", with_point->form.prefix) &&
                              !with_point->form.group.empty();
      if (with_point.has_value() == parse_sure_amount(cell, ',').has_value() && !is_english)
        continue;
      const char decimal = with_point ? '.' : ',';
      ++evidence[decimal].cells;
      evidence[decimal].grouped |= cell.find(with_point ? ',' : '.') != std::string::npos;
    }
  }
  if (evidence.empty()) return std::nullopt;
  const char decimal = evidence[','].cells > evidence['.'].cells ? ',' : '.';
  return NumberStyle{.decimal = decimal, .grouped = evidence[decimal].grouped, .is_settled = true};
}

NumberStyle detect_number_style(const std::vector<Record>& rows, char delimiter,
                                const TextFormat& format, const std::string& file) {
  if (format.decimal) return {.decimal = *format.decimal, .grouped = true, .is_settled = true};
  if (auto style = number_style_of(rows)) {
    // Whatever writes commas between cells and points in numbers writes no decimal comma. But a
    // person may have typed one or two.
    style->grouped |= delimiter == ',' && style->decimal == '.' && cells_with_commas(rows) > 2;
    return *style;
  }
  // Between semicolons even 1.234 is in doubt. Other such cells are met as their columns are read.
  for (const auto& row : rows | std::views::take(delimiter == ';' ? rows.size() : 0)) {
    for (const auto& cell : row.cells) {
      if (is_in_doubt(cell, {}) || is_in_doubt(cell, {.decimal = ','}))
        throw bad_input("{}, line {}: {}{}", file, row.line, in_quotes(cell), kWhichMark);
    }
  }
  return {};
}

}  // namespace ergon::io
