#include "io/candidate.hpp"

#include <arrow/record_batch.h>

#include <regex>

#include <ranges>
#include "core/errors.hpp"
#include "core/limits.hpp"
#include "io/batches.hpp"
#include "io/columns.hpp"
#include "io/personal.hpp"

namespace ergon::io {
namespace {

constexpr std::size_t kExamples = 1000;

}  // namespace

void Candidate::read(const Source& source, const arrow::RecordBatch& batch,
                     std::span<const double> missing) {
  if (clock) {
    values.resize(values.size() + batch.num_rows());
    read_times(source, batch, position, *clock, std::span(values).last(batch.num_rows()),
               refuse_row);
    return;
  }
  const auto& cells = batch.column(static_cast<int>(position));
  if (spellings) spellings->encode(*to_text(cells), codes);
  // Spelling out every number of a long table would take most of the time.
  const bool is_measured =
      !numbers_may_be_levels && words == 0 && std::cmp_greater(numbers, kExamples);
  if (spellings && (level_count() > kMostLevels || is_measured)) {
    std::ranges::copy(spellings->all() | std::views::take(kExamples), std::back_inserter(examples));
    spellings.reset();
    codes = {};
  }
  if (kind != ColumnKinds::continuous && numbers == 0 && words > 1000) return;

  const auto first = values.size();
  values.resize(first + batch.num_rows());
  const auto counts =
      to_numbers(cells, source.heading().style, std::span(values).subspan(first), missing);
  numbers += counts.numbers;
  words += counts.words;
  if (counts.first_bad && fault.empty()) {
    const auto name = in_quotes(source.heading().columns[position]);
    fault = bad_cell(source, batch, position, *counts.first_bad,
                     fmt::format(", or pass `{} = {}`",
                                 kind == ColumnKinds::either ? "categorical" : "ignore", name));
  }
}

void Candidate::read_dates(const Source& source, const arrow::RecordBatch& batch) {
  if (not_dates > 1000 + dates) return;
  const auto first = seconds.size();
  seconds.resize(first + batch.num_rows());
  const auto counts = to_numbers(batch.column(static_cast<int>(position)), {.is_date = true},
                                 std::span(seconds).subspan(first));
  dates += counts.numbers;
  not_dates += counts.words;
  if (counts.first_bad && date_fault.empty())
    date_fault = bad_date(source, batch, position, *counts.first_bad);
}

bool Candidate::has_local_dates() const {
  static const std::regex pattern(
      R"((\d\d?([/.-])\d\d?\2(\d\d){1,2}|\d{4}/\d\d?/\d\d?)( [\d: APM]{1,12})?)");
  return spellings && !spellings->all().empty() &&
         std::ranges::all_of(spellings->all(), [](const std::string& cell) {
           return std::regex_match(cell, pattern);
         });
}

bool Candidate::is_whole() const {
  return std::ranges::all_of(values, [](double v) { return std::isnan(v) || v == std::round(v); });
}

bool Candidate::is_personal(std::string_view name) const {
  if (is_date()) return false;
  auto cells = spellings ? std::vector(spellings->all().begin(), spellings->all().end()) : examples;
  for (std::size_t i = 0; !spellings && examples.empty() && i < std::min(values.size(), kExamples);
       ++i) {
    if (!std::isnan(values[i])) cells.push_back(fmt::to_string(values[i]));
  }
  return io::is_personal(name, cells);
}

}  // namespace ergon::io
