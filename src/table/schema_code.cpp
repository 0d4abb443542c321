#include "table/schema_code.hpp"

#include "archive/source_text.hpp"

namespace ergon {
namespace {

constexpr std::string_view kCode =
#include "schema.txt.inc"
    ;

}  // namespace

std::string schema_code(const Schema& schema) {
  std::string text;
  for (const auto& item : schema.named_buffers()) {
    constexpr std::array kOnlyForDrawing{"later_costs", "colouring", "grids",    "origins",
                                         "scales",      "lot_lows",  "lot_highs"};
    if (std::ranges::count(kOnlyForDrawing, item.key()) == 0)
      text += source::array(item.key(), item.value());
  }
  return text + source::count("segments", schema.tables().at("knots").size(1)) +
         source::count("point_count", schema.points().size(0)) + "\n" + std::string(kCode) + "\n";
}

}  // namespace ergon
