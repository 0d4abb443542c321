#include "graphical/notation/cliques.hpp"

#include "tests/fuzz/fuzz.hpp"

void ergon::test::parse(const std::string& text) {
  auto columns = notation::columns_in_cliques(text);
  if (columns.empty()) columns = {"a", "b", "c", "d", "e", "f"};
  for (const auto& clique : notation::parse_cliques(text, columns)) {
    for (const auto place : clique) require(place < columns.size());
  }
}
