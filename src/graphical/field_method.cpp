#include "graphical/field_method.hpp"

#include <array>

#include "core/errors.hpp"
#include "core/limits.hpp"

namespace ergon {

FieldMethod choose_field_method(const std::optional<std::string>& wanted,
                                const graphs::Elimination& plan, double quick_cells) {
  const auto size = fmt::format("the graph has tree width {}, and its junction tree {:.3g} cells",
                                plan.width, plan.cells);
  if (!wanted) return {.name = plan.cells <= quick_cells ? "exact" : "sml", .reason = size};
  if (*wanted != "sml" && plan.cells > kMostTreeCells) {
    throw bad_input(
        "the method {} would not fit in memory: {}, where the limit is {:.3g}. Use `method = sml`.",
        *wanted, size, static_cast<double>(kMostTreeCells));
  }
  return {.name = *wanted, .reason = {}};
}

double field_learning_rate(const graphs::FactorGraph& graph) {
  std::vector<double> terms(graph.variables());
  for (const auto& factor : graph.factors()) {
    for (const auto variable : factor.scope) ++terms[variable];
  }
  return 0.06 / std::max(10.0, std::ranges::max(terms));
}

}  // namespace ergon
