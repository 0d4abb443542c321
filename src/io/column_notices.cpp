#include "io/column_notices.hpp"

#include <ranges>

#include "io/columns.hpp"

namespace ergon::io {

void note_forms(const std::vector<Candidate>& columns, const Heading& heading, Notices& notices) {
  std::vector<std::string> codes;
  std::vector<std::string> dates;
  for (const auto& column : columns) {
    const auto& name = heading.columns[column.position];
    if (column.is_code && column.kind == ColumnKinds::categorical) codes.push_back(name);
    if (column.is_date && !column.has_stated_kind && column.form.pattern.starts_with("%Y%m%d"))
      dates.push_back(name);
    if (column.is_date && !column.has_stated_kind &&
        column.form.pattern.find("%y") != std::string::npos) {
      auto years = column.values | std::views::filter([](double v) { return !std::isnan(v); }) |
                   std::views::transform(year_of);
      if (years.empty()) continue;
      const auto [first, last] = std::ranges::minmax(years);
      notices.emplace_back(
          "century_assumed",
          fmt::format("Taken as dates from {} to {} (`categorical` changes that): {}.", first, last,
                      in_quotes(name)));
    }
  }
  for (const auto& [names, what] : {std::pair(codes, "codes, for their leading zeros"),
                                    std::pair(dates, "dates, written as 20240309")}) {
    if (!names.empty())
      notices.emplace_back(
          "digits_reread",
          fmt::format("Taken as {} (`continuous` changes that): {}.", what, list_names(names)));
  }
}

void note_doubtful_levels(const std::string& name, const std::vector<std::string>& levels,
                          std::size_t spellings, bool has_weights, Notices& notices) {
  if (spellings > levels.size())
    notices.emplace_back(
        "levels_merged",
        fmt::format("The column {} writes equal numbers in different ways, as in 1.1 and 1.10. "
                    "They are one level.",
                    name));
  std::map<std::string, std::string_view> by_case;
  for (const auto& level : levels) {
    const auto [twin, is_new] = by_case.emplace(lower_case(level), level);
    if (is_new) continue;
    notices.emplace_back("levels_alike",
                         fmt::format("The column {} has both {} and {}. They are two "
                                     "levels; if they are one, fix the file.",
                                     name, in_quotes(twin->second), in_quotes(level)));
    break;
  }
  if (has_weights && (by_case.contains("total") || by_case.contains("sum")))
    notices.emplace_back(
        "total_level",
        fmt::format("The column {} has a level that looks like a total. If its rows add up "
                    "others, delete them.",
                    name));
}

}  // namespace ergon::io
