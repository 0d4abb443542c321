#pragma once

#include "graphical/exact/factor_graph.hpp"

namespace ergon::graphs {

/// An order in which to sum the variables out, and what that costs.
struct Elimination {
  /// In order. Each ends with its own variable, after the later ones that it is then joined to.
  std::vector<Scope> cliques;
  std::size_t width = 0;  ///< The tree width of this order: the largest clique's size, less one.
  double cells = 0;       ///< Of all the cliques' tables.
};

/// The cheaper of the greedy min-fill order and a breadth-first one, which suits grids.
Elimination plan_elimination(const FactorGraph& graph);

}  // namespace ergon::graphs
