#include "io/columns.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <regex>

namespace ergon::io {

bool is_identifier(std::string_view name, bool is_unnamed_first, std::span<const double> values) {
  static const std::regex identifier(
      R"(^(id|Id|ID|[Ii]ndex|INDEX|row(names?)?|Unnamed: 0|__index_level_\d+__)$|[ _.-](id|Id|ID)$|[a-z](Id|ID)$|#$)");
  static const std::regex date(R"(timestamp|datetime|(^|[^a-z])(date|when)($|[^a-z]))",
                               std::regex::icase);
  static const std::regex clock(R"(time|(^|[^a-z])(t|ts|epoch)($|[^a-z]))", std::regex::icase);
  const std::string start(name.substr(0, 200));  // std::regex recurses on the length.
  const bool whole =
      std::ranges::all_of(values, [](double v) { return std::isnan(v) || v == std::round(v); });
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

std::string unused_name(std::string name, const std::vector<std::string>& names) {
  while (std::ranges::count(names, name) > 0) name += '_';
  return name;
}

}  // namespace ergon::io
