#include "columns/notation/bounds.hpp"
#include "columns/transform_choice.hpp"
#include "core/text/names.hpp"
#include "training/checks.hpp"

namespace ergon {
namespace {

using Type = Transform::Type;

constexpr std::size_t kMostListed = 12;

void add_bounds(std::vector<ColumnSpec>& columns, const std::vector<std::string>& names,
                const std::string& text) {
  const auto bounds = notation::parse_bounds(text);
  auto& column = columns[require_columns(names, {bounds.column}, "the table")[0]];
  const double low = bounds.low.value_or(-Range::kUnbounded);
  const double high = bounds.high.value_or(Range::kUnbounded);
  if (low >= high)
    throw bad_input("`bounds` {}: the low bound must be under the high one.", in_quotes(text));
  if (column.levels > 0 || column.is_date)
    throw bad_input("column {} is no number, so it can have no `bounds`.", in_quotes(column.name));
  column.bounds = {.low = low, .high = high};
}

std::string range_of(const Range& range) {
  if (range.high >= Range::kUnbounded) return fmt::format("from {}", range.low);
  return range.low <= -Range::kUnbounded ? fmt::format("up to {}", range.high)
                                         : fmt::format("{} to {}", range.low, range.high);
}

/// A kind of treatment, and its detail for one transform.
std::pair<Notice, std::string> treatment_of(const Transform& transform,
                                            const std::vector<ColumnSpec>& columns) {
  const auto listed = [&](const LinearSum& sum, std::string_view separator) {
    std::vector<std::string> names;
    names.reserve(sum.sources.size());
    for (const auto source : sum.sources) names.push_back(in_quotes(columns[source].name));
    return fmt::to_string(fmt::join(names, separator));
  };
  if (const auto* date = transform.as<DatePart>())
    return {{"dates", date->period == 0 ? "Dates, by week, weekday and time of day" : ""}, {}};
  if (const auto* copy = transform.as<Collinear>())
    return {{"collinear_columns", "Copies or linear functions of other columns, given 1% of noise"},
            "from " + listed(copy->sum, " and ")};
  if (const auto* remainder = transform.as<Remainder>()) {
    if (transform.type == Type::constant && transform.decimals < 0)
      return {{"one_hot_columns", "One-hot groups, each taken as one category"},
              "with " + listed(remainder->sum, ", ")};
    return {{"totals", "Sums or differences of other columns, with any remainder modelled"},
            "from " + listed(remainder->sum, " and ")};
  }
  std::vector<double> values;
  std::ranges::transform(transform.levels, std::back_inserter(values), &Transform::Level::value);
  const auto pooled =
      std::ranges::count_if(transform.levels, [](const auto& level) { return level.share < 1; });
  switch (transform.type) {
    case Type::constant:
      return {{"constant_columns", "Constant, so any other value counts as an anomaly"},
              fmt::format("always {}", values[0])};
    case Type::ordered:
      return {{"few_values", "Numbers with few values, each of which has its own probability"},
              fmt::format("{} values", values.size())};
    case Type::categorical:
      return {{"pooled_levels", pooled > 0 ? "Categories whose rare levels are pooled" : ""},
              fmt::format("{} of {}", pooled, values.size())};
    case Type::heaped:
      return {{"heaps", "Heaped on single values, which have their own probability"},
              fmt::format("{:.6g}", fmt::join(values, " and "))};
    case Type::count:
    case Type::rounded:
      if (columns[transform.column].is_continuous) return {};
      return {{"rounded", transform.decimals == 0 ? "Integers" : "Rounded"},
              fmt::format("step {:.3g}", transform.rounding.step)};
    case Type::bounded:
      return {{"bounded", "Bounded (`bounds` changes that)"}, range_of(transform.bounds)};
    default:
      return {};
  }
}

}  // namespace

std::vector<ColumnSpec> column_specs(const std::vector<std::string>& names,
                                     const TrainOptions& options) {
  const auto levels = checked_levels(options.levels, names);
  std::vector<ColumnSpec> columns;
  for (std::size_t j = 0; j < names.size(); ++j) {
    columns.push_back({.name = names[j], .levels = std::ssize(levels[j])});
    if (columns[j].levels > kMostTrainedLevels)
      throw bad_input(
          "column {} has {} levels, and the limit is {}. Leave it out, or merge its levels.",
          in_quotes(names[j]), levels[j].size(), kMostTrainedLevels);
  }
  for (const auto j : require_columns(names, options.dates, "the table")) columns[j].is_date = true;
  for (const auto j : require_columns(names, options.continuous, "the table"))
    columns[j].is_continuous = true;
  for (const auto& column : columns) {
    if (column.levels > 0 && (column.is_date || column.is_continuous))
      throw bad_input("column {} has levels, so it can be neither continuous nor a date.",
                      in_quotes(column.name));
  }
  for (const auto& text : options.bounds) add_bounds(columns, names, text);
  return columns;
}

Notices describe_transforms(const std::vector<Transform>& transforms,
                            const std::vector<ColumnSpec>& columns) {
  std::map<Notice, std::vector<std::string>> groups;
  for (const auto& transform : transforms) {
    const auto [treatment, detail] = treatment_of(transform, columns);
    if (!treatment.empty())
      groups[treatment].push_back(in_quotes(columns[transform.column].name) +
                                  (detail.empty() ? "" : " (" + detail + ")"));
  }
  Notices notices;
  for (auto& [treatment, items] : groups) {
    if (const auto count = items.size(); count > kMostListed) {
      items.resize(kMostListed);
      items.back() = fmt::format("and {} more", count - kMostListed + 1);
    }
    notices.emplace_back(treatment.code, fmt::format("{}: {}.", treatment, fmt::join(items, ", ")));
  }
  return notices;
}

}  // namespace ergon
