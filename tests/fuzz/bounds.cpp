#include "columns/notation/bounds.hpp"

#include <cmath>

#include "tests/fuzz/fuzz.hpp"

void ergon::test::parse(const std::string& text) {
  const auto [column, low, high] = notation::parse_bounds(text);
  require(text.starts_with(column + "=") && std::isfinite(low.value_or(0)) &&
          std::isfinite(high.value_or(0)));
}
