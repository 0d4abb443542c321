#include "graphical/exact/elimination.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "core/limits.hpp"

namespace ergon::graphs {
namespace {

using Neighbours = std::vector<std::set<std::size_t>>;

constexpr double kUnaffordable = std::numeric_limits<double>::infinity();

Neighbours neighbours_in(const FactorGraph& graph) {
  Neighbours neighbours(graph.variables());
  for (const auto& factor : graph.added()) {
    for (const auto variable : factor.scope) {
      neighbours[variable].insert(factor.scope.begin(), factor.scope.end());
      neighbours[variable].erase(variable);
    }
  }
  return neighbours;
}

/// The edges that eliminating `variable` adds, and then the size of its table.
std::pair<double, double> cost_of(std::size_t variable, const Neighbours& neighbours,
                                  const std::vector<std::size_t>& levels) {
  auto cells = static_cast<double>(levels[variable]);
  for (const auto other : neighbours[variable]) {
    cells *= static_cast<double>(levels[other]);
    if (cells > kMostTreeCells) return {kUnaffordable, 0};
  }
  double fill = 0;
  for (const auto a : neighbours[variable]) {
    for (const auto b : neighbours[variable]) fill += a < b && !neighbours[a].contains(b) ? 1 : 0;
  }
  return {fill, cells};
}

Scope min_fill_order(Neighbours neighbours, const std::vector<std::size_t>& levels) {
  std::vector<std::pair<double, double>> costs(levels.size());
  std::set<std::pair<std::pair<double, double>, std::size_t>> queue;
  const auto rate = [&](std::size_t variable) {
    queue.erase({costs[variable], variable});
    queue.emplace(costs[variable] = cost_of(variable, neighbours, levels), variable);
  };
  for (std::size_t variable = 0; variable < levels.size(); ++variable) rate(variable);

  Scope order;
  while (!queue.empty()) {
    const auto [cost, variable] = queue.extract(queue.begin()).value();
    order.push_back(variable);
    if (cost.first == kUnaffordable) continue;  // No order of the rest can help.
    auto changed = neighbours[variable];
    for (const auto other : neighbours[variable]) {
      neighbours[other].insert(neighbours[variable].begin(), neighbours[variable].end());
      neighbours[other].erase(other);
      neighbours[other].erase(variable);
      if (cost.first > 0) changed.insert(neighbours[other].begin(), neighbours[other].end());
    }
    for (const auto other : changed) rate(other);
  }
  return order;
}

Scope breadth_first_order(const Neighbours& neighbours) {
  Scope order;
  std::vector<bool> seen(neighbours.size());
  const auto reach = [&](std::size_t variable) {
    if (!seen[variable]) order.push_back(variable);
    seen[variable] = true;
  };
  for (std::size_t start = 0, next = 0; start < neighbours.size(); ++start) {
    for (reach(start); next < order.size(); ++next)
      std::ranges::for_each(neighbours[order[next]], reach);
  }
  return order;
}

Elimination follow(const Scope& order, const Neighbours& neighbours,
                   const std::vector<std::size_t>& levels) {
  Scope rank(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) rank[order[i]] = i;

  Elimination plan{.cliques = std::vector<Scope>(order.size())};
  for (std::size_t i = 0; i < order.size(); ++i) {
    auto& clique = plan.cliques[i];  // It already holds what earlier cliques passed on.
    clique.push_back(order[i]);
    std::ranges::copy_if(neighbours[order[i]], std::back_inserter(clique),
                         [&](std::size_t other) { return rank[other] > i; });
    std::ranges::sort(clique, std::greater(), [&](std::size_t other) { return rank[other]; });
    clique.erase(std::ranges::unique(clique).begin(), clique.end());
    if (clique.size() > 1) {
      auto& next = plan.cliques[rank[clique[clique.size() - 2]]];
      next.insert(next.end(), clique.begin(), clique.end() - 1);
    }
    plan.width = std::max(plan.width, clique.size() - 1);
    plan.cells += count_cells(levels, clique);
  }
  return plan;
}

}  // namespace

Elimination plan_elimination(const FactorGraph& graph) {
  const auto neighbours = neighbours_in(graph);
  auto greedy = follow(min_fill_order(neighbours, graph.levels()), neighbours, graph.levels());
  auto sweeping = follow(breadth_first_order(neighbours), neighbours, graph.levels());
  return std::move(sweeping.cells < greedy.cells ? sweeping : greedy);
}

}  // namespace ergon::graphs
