#include "core/text/names.hpp"
#include "columns/codec_choice.hpp"
#include "columns/notation/bounds.hpp"
#include "training/checks.hpp"

namespace ergon {
namespace {

using Type = Codec::Type;

constexpr std::size_t kMostListed = 12;

void add_bounds(std::vector<ColumnSpec>& columns, const std::vector<std::string>& names,
                const std::string& text) {
  const auto bounds = notation::parse_bounds(text);
  auto& column = columns[require_columns(names, {bounds.column}, "the table")[0]];
  const double low = bounds.low.value_or(-Codec::kUnbounded);
  const double high = bounds.high.value_or(Codec::kUnbounded);
  if (low >= high)
    throw bad_input("`bounds` {}: the low bound must be under the high one.", in_quotes(text));
  if (column.levels > 0 || column.is_date)
    throw bad_input("column {} is no number, so it can have no `bounds`.", in_quotes(column.name));
  column.bounds = {low, high};
}

std::string range_of(const Codec& codec) {
  if (codec.high >= Codec::kUnbounded) return fmt::format("from {}", codec.low);
  return codec.low <= -Codec::kUnbounded ? fmt::format("up to {}", codec.high)
                                         : fmt::format("{} to {}", codec.low, codec.high);
}

/// A kind of treatment, and its detail for one codec.
std::pair<std::string_view, std::string> treatment_of(const Codec& codec,
                                                      const std::vector<ColumnSpec>& columns) {
  std::vector<std::string> sources;
  sources.reserve(codec.sources.size());
  for (const auto source : codec.sources) sources.push_back(in_quotes(columns[source].name));
  const auto from = fmt::format("from {}", fmt::join(sources, " and "));
  if (codec.is_date_part())
    return {codec.period == 0 ? "Dates, by week, weekday and time of day" : "", {}};
  if (codec.jitter > 0)
    return {"Copies or linear functions of other columns, given 1% of noise", from};
  if (codec.is_residual() && codec.type == Type::constant && codec.decimals < 0)
    return {"One-hot groups, each taken as one category",
            fmt::format("with {}", fmt::join(sources, ", "))};
  if (codec.is_residual())
    return {"Sums or differences of other columns, with any remainder modelled", from};
  std::vector<double> values;
  std::ranges::transform(codec.levels, std::back_inserter(values), &Codec::Level::value);
  const auto pooled =
      std::ranges::count_if(codec.levels, [](const auto& level) { return level.share < 1; });
  switch (codec.type) {
    case Type::constant:
      return {"Constant, so any other value counts as an anomaly",
              fmt::format("always {}", values[0])};
    case Type::ordered:
      return {"Numbers with few values, each of which has its own probability",
              fmt::format("{} values", values.size())};
    case Type::categorical:
      return {pooled > 0 ? "Categories whose rare levels are pooled" : "",
              fmt::format("{} of {}", pooled, values.size())};
    case Type::heaped:
      return {"Heaped on single values, which have their own probability",
              fmt::format("{:.6g}", fmt::join(values, " and "))};
    case Type::count:
    case Type::rounded:
      if (columns[codec.column].is_continuous) return {};
      return {codec.decimals == 0 ? "Integers" : "Rounded", fmt::format("step {:.3g}", codec.step)};
    case Type::bounded:
      return {"Bounded (`bounds` changes that)", range_of(codec)};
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

std::vector<std::string> describe_codecs(const std::vector<Codec>& codecs,
                                         const std::vector<ColumnSpec>& columns) {
  std::map<std::string_view, std::vector<std::string>> groups;
  for (const auto& codec : codecs) {
    const auto [treatment, detail] = treatment_of(codec, columns);
    if (!treatment.empty())
      groups[treatment].push_back(in_quotes(columns[codec.column].name) +
                                  (detail.empty() ? "" : " (" + detail + ")"));
  }
  std::vector<std::string> notices;
  for (auto& [treatment, items] : groups) {
    if (const auto count = items.size(); count > kMostListed) {
      items.resize(kMostListed);
      items.back() = fmt::format("and {} more", count - kMostListed + 1);
    }
    notices.push_back(fmt::format("{}: {}.", treatment, fmt::join(items, ", ")));
  }
  return notices;
}

}  // namespace ergon
