#include "io/unsuited_columns.hpp"

#include <numeric>

#include "core/limits.hpp"
#include "io/cells/levels.hpp"
#include "io/columns.hpp"

namespace ergon::io {
namespace {

/// What a density or a log would refuse. A predictor takes any column.
std::string_view reason_not_to_train(const Candidate& column, const ReadOptions& options,
                                     std::int64_t rows) {
  if (!options.all_columns || !options.targets.empty()) return {};
  const bool is_log = !options.time.empty();
  if (column.numbers + column.words < std::min(kFewestValues, rows / 2)) return "nearly empty";
  if (is_log && column.is_date) return "dates besides the time";
  if (column.kind == ColumnKinds::categorical &&
      std::cmp_greater(column.level_count(), is_log ? kMostLogLevels : kMostTrainedLevels))
    return "text with more levels than this kind of model can take";
  return {};
}

/// Whether it numbered the rows, before they were sampled or dealt into folders.
bool was_counter(const Candidate& column, const Heading& heading) {
  if (!(heading.is_sample || heading.is_partitioned) || !column.is_whole()) return false;
  const auto& values = column.values;
  if (heading.is_sample) {
    const auto falls = std::inner_product(values.begin() + 1, values.end(), values.begin(), 0.0,
                                          std::plus(), std::not_fn(std::greater()));
    return falls <= (heading.is_partitioned ? 0.01 * static_cast<double>(values.size()) : 0);
  }
  if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) return false;
  std::vector sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  return is_identifier("", /*is_unnamed_first=*/false, sorted);
}

bool labels_its_rows(const Candidate& column, const Heading& heading) {
  return was_counter(column, heading) ||
         is_identifier(heading.columns[column.position],
                       column.position == 0 && heading.first_is_unnamed, column.values);
}

}  // namespace

std::string_view reason_to_leave(const Candidate& column, const Heading& heading,
                                 const ReadOptions& options, std::int64_t rows) {
  const bool has_weights = !options.weights.empty();
  if (column.numbers + column.words == 0) return "empty";
  if (const auto reason = reason_not_to_train(column, options, rows); !reason.empty())
    return reason;
  if (column.is_date || !column.form.pattern.empty()) return {};
  if (column.kind == ColumnKinds::continuous && column.is_text())
    return "text, codes or dates, which this kind of model cannot take";

  if (options.all_columns && column.kind == ColumnKinds::categorical &&
      column.level_count() > kManyLevels &&
      column.level_count() >
          static_cast<std::size_t>(std::ranges::count_if(
              column.codes, [](auto code) { return code != Spellings::kMissing; })) /
              2)
    return column.is_code ? "codes that seldom repeat (`continuous` makes them numbers)"
                          : "values that seldom repeat: free text, identifiers, or dates that "
                            "need a `date_format`";
  const bool seldom_repeats = column.level_count() > static_cast<std::size_t>(rows) * 9 / 10 &&
                              column.level_count() > kFewLevels;
  // A category may be called store_id, and a table of counts may list its levels in order.
  const bool repeats =
      column.level_count() <= kManyLevels && std::cmp_less_equal(2 * column.level_count(), rows);
  const bool is_category = column.kind == ColumnKinds::categorical &&
                           (repeats || (has_weights && heading.columns.size() == 2));
  if (!column.is_text() && !is_category && labels_its_rows(column, heading))
    return "identifiers or times (`columns` can bring them back)";
  if (column.kind == ColumnKinds::categorical &&
      ((seldom_repeats && !has_weights) ||
       (column.level_count() > kManyLevels && !column.is_text() &&
        (!column.is_whole() ||
         (!has_weights && std::cmp_greater(10 * column.level_count(), rows)))) ||
       !column.spellings))
    return "names or measurements (`columns` can bring them back)";
  return {};
}

}  // namespace ergon::io
