#include "graphical/notation/bif.hpp"

#include <algorithm>

#include "tests/fuzz/fuzz.hpp"

void ergon::test::parse(const std::string& text) {
  const auto network = notation::parse_bif(text, "the file");
  require(notation::parents_first(network).size() == network.size());
  for (const auto& node : network)
    require(std::ranges::all_of(node.probabilities, [](double p) { return p >= 0 && p <= 1; }));
}
