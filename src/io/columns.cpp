#include "io/columns.hpp"

#include <fmt/ranges.h>

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <algorithm>
#include <cmath>
#include <numeric>
#include <regex>

#include "core/errors.hpp"
#include "io/batches.hpp"
#include "io/cells/amounts.hpp"

namespace ergon::io {

bool is_identifier(std::string_view name, bool is_unnamed_first, std::span<const double> values) {
  static const std::regex date(R"(timestamp|datetime|(^|[^a-z])(date|when)($|[^a-z]))",
                               std::regex::icase);
  static const std::regex clock(R"(time|(^|[^a-z])(t|ts|epoch)($|[^a-z]))", std::regex::icase);
  const std::string start(name.substr(0, 200));  // std::regex recurses on the length.
  const bool whole =
      std::ranges::all_of(values, [](double v) { return std::isnan(v) || v == std::round(v); });
  if (whole && (is_unnamed_first || is_identifier_name(name))) return true;

  if (std::regex_search(start, date)) return true;
  if (values.size() < 10) return false;

  const auto share_of_steps = [&](auto test) {
    return std::inner_product(values.begin() + 1, values.end(), values.begin(), 0.0, std::plus<>(),
                              test) /
           static_cast<double>(values.size() - 1);
  };
  if (whole && share_of_steps([](double after, double before) { return after == before + 1; }) == 1)
    return true;
  // A clock may run backwards, repeat or restart. A duration goes up about as often as down.
  const double rises = share_of_steps(std::greater<>());
  const double falls = share_of_steps(std::less<>());
  return std::regex_search(start, clock) && std::max(rises, falls) > 9 * std::min(rises, falls);
}

std::string unused_name(std::string name, const std::vector<std::string>& names) {
  while (std::ranges::count(names, name) > 0) name += '_';
  return name;
}

std::shared_ptr<arrow::Array> Cells::array() const {
  return batch->column(static_cast<int>(column));
}

NumberStyle Cells::style() const {
  return arrow::is_primitive(array()->type_id()) || arrow::is_decimal(array()->type_id())
             ? NumberStyle()
             : source->heading().style;
}

std::string Cells::text(std::int64_t row) const {
  return std::string(cell_at(*to_text(array()->Slice(row, 1)), 0));
}

std::string Cells::point_at(std::int64_t row) const {
  const auto& heading = source->heading();
  return fmt::format("{}, {}, column {}: {}", heading.file, source->places()(row),
                     in_quotes(heading.columns[column]), in_quotes(text(row)));
}

std::string Cells::bad_number(std::int64_t row, std::string_view or_else) const {
  const auto cell = text(row);
  if (is_in_doubt(cell, style())) return point_at(row) + std::string(kWhichMark);
  std::string_view fault = "is not a number. Fix the cell";
  if (parse_number(cell, style())) {
    fault = "is infinite. Fix the cell";
  } else if (cell == "-") {
    fault = "is not a number. Write 0, or leave the cell empty";
  } else if (!parse_amount(cell, style().decimal) && is_sure_amount(cell)) {
    fault = "is not written like the file's other numbers. Fix the cell, or set `decimal`";
  }
  return fmt::format("{} {}{}.", point_at(row), fault, or_else);
}

void refuse_row(std::int64_t /*row*/, const std::string& message) {
  throw bad_input("{}", message);
}

void require_same_columns(const Heading& one, const Heading& other) {
  if (one.columns == other.columns) return;
  for (const auto& [has, lacks] : {std::tie(one, other), std::tie(other, one)}) {
    for (const auto& name : has.columns) {
      if (!find_column(lacks.columns, name, lacks.file))
        throw bad_input("{} has the column {}, but {} does not. Give files with the same columns.",
                        has.file, in_quotes(name), lacks.file);
    }
  }
}

Error no_rows(const Heading& heading) {
  return bad_input("{} has no rows. Add the data.", heading.file);
}

std::optional<std::size_t> find_counts(const Heading& heading) {
  const auto found = std::ranges::find_if(heading.columns, [](const auto& column) {
    const auto name = lower_case(column);
    return name == "n" || name == "freq" || name == "frequency" || name == "count" ||
           name == "counts";
  });
  if (found == heading.columns.end()) return std::nullopt;
  return found - heading.columns.begin();
}

}  // namespace ergon::io
