#include "graphical/notation/model_string.hpp"

#include "tests/fuzz/fuzz.hpp"

void ergon::test::parse(const std::string& text) {
  const auto network = notation::parse_model_string(text);
  require(notation::parents_first(network).size() == network.size());
  const auto written = notation::to_model_string(network);
  require(notation::to_model_string(notation::parse_model_string(written)) == written);
}
