#include "io/columns.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <regex>

#include "core/errors.hpp"

namespace ergon::io {

std::optional<std::size_t> find_column(const std::vector<std::string>& columns,
                                       std::string_view name, std::string_view owner) {
  for (const bool exactly : {true, false}) {
    const auto fits = [&](const std::string& column) {
      return exactly ? column == name : lower_case(trim(column)) == lower_case(trim(name));
    };
    const auto found = std::ranges::find_if(columns, fits);
    if (found == columns.end()) continue;
    if (std::any_of(found + 1, columns.end(), fits)) {
      throw bad_input("{} has two columns called {}. Rename one.", owner, in_quotes(name));
    }
    return found - columns.begin();
  }
  return std::nullopt;
}

std::vector<std::size_t> require_columns(const std::vector<std::string>& columns,
                                         const std::vector<std::string>& names,
                                         std::string_view owner) {
  std::vector<std::size_t> positions;
  std::vector<std::string> absent;
  for (const auto& name : names) {
    const auto position = find_column(columns, name, owner);
    if (position && std::ranges::count(positions, *position) == 0) {
      positions.push_back(*position);
    } else if (position && std::ranges::count(names, name) > 1) {
      throw bad_input("the column {} is named twice. Name it once.", in_quotes(name));
    } else {
      absent.push_back(name);
    }
  }
  if (!absent.empty()) {
    throw bad_input("{} has no column {}. Its columns are {}; the names must match.", owner,
                    list_names(absent), list_names(columns));
  }
  return positions;
}

bool is_identifier(std::string_view name, bool is_unnamed_first, std::span<const double> values) {
  static const std::regex identifier(
      R"(^(id|Id|ID|[Ii]ndex|INDEX|row(names?)?|Unnamed: 0|__index_level_\d+__)$|[ _.-](id|Id|ID)$|[a-z](Id|ID)$|#$)");
  static const std::regex date(R"(timestamp|datetime|(^|[^a-z])(date|when)($|[^a-z]))",
                               std::regex::icase);
  static const std::regex clock(R"(time|(^|[^a-z])(t|ts|epoch)($|[^a-z]))", std::regex::icase);
  const std::string start(name.substr(0, 200));  // std::regex recurses on the length.
  const bool whole = std::ranges::all_of(values, [](double v) { return v == std::round(v); });
  if (whole && (is_unnamed_first || std::regex_search(start, identifier))) return true;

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

std::string list_names(const std::vector<std::string>& names) {
  constexpr std::size_t kMost = 12;
  std::vector<std::string> shown;
  for (std::size_t i = 0; i < std::min(kMost, names.size()); ++i)
    shown.push_back(in_quotes(names[i]));
  if (names.size() > kMost) shown.push_back(fmt::format("and {} more", names.size() - kMost));
  return fmt::format("{}", fmt::join(shown, ", "));
}

}  // namespace ergon::io
