#include "io/clock.hpp"

#include <cmath>
#include <sstream>

#include "tests/fuzz/fuzz.hpp"

void ergon::test::parse(const std::string& text) {
  io::Clock clock;
  std::istringstream lines(text);
  for (std::string cell; std::getline(lines, cell);) {
    const double time = clock.read(cell, {.decimal = text.size() % 2 == 0 ? '.' : ','}).value_or(0);
    require(std::isfinite(time) && !io::spell_date(time, /*with_time=*/true).empty());
  }
}
