#include <cmath>
#include <sstream>

#include "io/cells/date_survey.hpp"
#include "tests/fuzz/fuzz.hpp"

/// A column of dates. Its first line is the user's format, if that has a % in it.
void ergon::test::parse(const std::string& text) {
  const auto first = text.substr(0, std::min<std::size_t>(text.find('\n'), 32));
  io::DateSurvey survey(first.find('%') == std::string::npos ? "" : first,
                        text.size() % 2 == 0 ? std::optional(60.0) : std::nullopt);
  std::istringstream lines(text);
  for (std::string cell; std::getline(lines, cell);) {
    const auto stamp = io::parse_date(cell, survey.format());
    if (!stamp || !survey.add(cell, *stamp).empty()) continue;
    const auto order = survey.steadiest(std::nullopt);
    require(std::isfinite(stamp->in(order)));
    const auto form = survey.form(order);
    require(!form.spell(stamp->in(order)).empty() || form.is_stated);
  }
}
