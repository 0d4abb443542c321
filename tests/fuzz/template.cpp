#include "sequence/notation/feature_template.hpp"
#include "tests/fuzz/fuzz.hpp"

void ergon::test::parse(const std::string& text) {
  const notation::FeatureTemplate patterns(text, "the template");
  patterns.require_columns(2, "the data");
  const std::vector<std::vector<std::string>> rows{{"a", "b"}, {"c", "d"}, {"e", "f"}};
  std::vector<Item> items;
  patterns.expand(rows, items);
  require(items.size() == rows.size() && items[0].size() == patterns.patterns().size());
}
