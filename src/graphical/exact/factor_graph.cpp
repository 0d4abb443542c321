#include "graphical/exact/factor_graph.hpp"

#include "core/errors.hpp"
#include "core/limits.hpp"

namespace ergon::graphs {

double count_cells(const std::vector<std::size_t>& levels, const Scope& scope) {
  double cells = 1;
  for (const auto variable : scope) cells *= static_cast<double>(levels.at(variable));
  return cells;
}

Factor make_factor(const std::vector<std::size_t>& levels, Scope scope) {
  Factor factor{.scope = std::move(scope), .strides = {}};
  factor.strides.resize(factor.scope.size());
  for (auto i = factor.scope.size(); i-- > 0;) {
    factor.strides[i] = factor.size;
    factor.size *= levels[factor.scope[i]];
  }
  return factor;
}

FactorGraph::FactorGraph(std::vector<std::size_t> levels, const std::vector<Scope>& scopes)
    : levels_(std::move(levels)) {
  const auto add = [this](const Scope& scope) {
    if (static_cast<double>(cells_) + count_cells(levels_, scope) > kMostTableCells) {
      throw bad_input(
          "the model's tables would have more than the limit of {} cells. Use smaller cliques, "
          "fewer parents or fewer levels.",
          kMostTableCells);
    }
    factors_.push_back(make_factor(levels_, scope));
    factors_.back().offset = cells_;
    cells_ += factors_.back().size;
  };
  for (std::size_t variable = 0; variable < variables(); ++variable) add({variable});
  for (const auto& scope : scopes) add(scope);
}

}  // namespace ergon::graphs
