#include "graphical/exact/junction_tree.hpp"

#include <cmath>
#include <numeric>

namespace ergon::graphs {
namespace {

/// Turns logits into probabilities, and gives the log of their sum.
double normalise(std::span<double> row) {
  const double top = std::ranges::max(row);
  if (std::isinf(top)) {
    std::ranges::fill(row, 0);
    return top;
  }
  double total = 0;
  for (auto& value : row) total += value = value == top ? 1 : std::exp(value - top);
  for (auto& value : row) value /= total;
  return top + std::log(total);
}

double ratio(double fresh, double old) { return old > 0 ? fresh / old : 0; }

}  // namespace

JunctionTree::JunctionTree(const FactorGraph& graph, const Elimination& plan)
    : graph_(&graph), nodes_(graph.variables() + 1) {
  const auto& levels = graph.levels();
  Scope rank(graph.variables());
  for (std::size_t i = 0; i < rank.size(); ++i) {
    nodes_[i].scope = plan.cliques[i];
    rank[plan.cliques[i].back()] = i;
  }
  const auto host_of = [&](const Scope& scope) -> Node& {
    auto first = rank.size();
    for (const auto variable : scope) first = std::min(first, rank[variable]);
    return nodes_[first];
  };
  for (std::size_t i = 0; i < rank.size(); ++i) {
    auto& node = nodes_[i];
    const auto separator = make_factor(levels, {node.scope.begin(), node.scope.end() - 1});
    node.levels = levels[node.scope.back()];
    node.separator.resize(separator.size);
    node.table.resize(separator.size * node.levels);
    auto& parent = host_of(separator.scope);
    parent.children.push_back(i);
    node.from_parent = Projection(levels, parent.scope, separator);
  }
  nodes_.back().levels = 1;
  nodes_.back().table = nodes_.back().separator = {0};
  for (std::size_t f = 0; f < graph.factors().size(); ++f) {
    auto& host = host_of(graph.factors()[f].scope);
    host.factors.emplace_back(f, Projection(levels, host.scope, graph.factors()[f]));
  }
}

/// Leaves each table as its variable's conditional probabilities, or as logits if it maximises.
double JunctionTree::collect(std::span<const double> tables, bool maximise) {
  for (auto& node : nodes_) {
    auto* table = node.table.data();
    const auto add = [table](const Projection& projection, const double* values) {
      projection.each([=](std::size_t i, std::size_t j) { table[i] += values[j]; });
    };
    std::ranges::fill(node.table, 0);
    for (const auto& [f, projection] : node.factors)
      add(projection, &tables[graph_->factors()[f].offset]);
    for (const auto child : node.children)
      add(nodes_[child].from_parent, nodes_[child].separator.data());
    for (std::size_t i = 0; i < node.separator.size(); ++i) {
      const std::span row(table + i * node.levels, node.levels);
      node.separator[i] = maximise ? std::ranges::max(row) : normalise(row);
    }
  }
  return nodes_.back().separator[0];
}

/// Turns the tables and the separators into marginals.
void JunctionTree::distribute() {
  for (auto i = nodes_.size(); i-- > 0;) {
    for (const auto index : nodes_[i].children) {
      auto& child = nodes_[index];
      child.from_parent.sum(nodes_[i].table, child.separator);
      auto* cell = child.table.data();
      for (const double share : child.separator) {
        for (std::size_t k = 0; k < child.levels; ++k) *cell++ *= share;
      }
    }
  }
}

double JunctionTree::marginals(std::span<const double> tables, std::span<double> probabilities) {
  const double total = log_z(tables);
  distribute();
  for (const auto& node : nodes_) {
    for (const auto& [f, projection] : node.factors)
      projection.sum(node.table, graph_->factors()[f].in(probabilities));
  }
  return total;
}

void JunctionTree::best(std::span<const double> tables, std::span<std::int32_t> state) {
  collect(tables, /*maximise=*/true);
  for (auto i = graph_->variables(); i-- > 0;) {
    const auto& node = nodes_[i];
    state[node.scope.back()] = 0;
    std::size_t first = 0;
    for (const auto variable : node.scope)
      first = first * graph_->levels()[variable] + state[variable];
    const auto row = std::span(node.table).subspan(first, node.levels);
    state[node.scope.back()] =
        static_cast<std::int32_t>(std::ranges::max_element(row) - row.begin());
  }
}

std::pair<FactorGraph, Tables> JunctionTree::directed(std::span<const double> tables) {
  log_z(tables);
  std::vector<Scope> scopes;
  Tables conditionals(graph_->unary_cells());
  for (auto i = graph_->variables(); i-- > 0;) {
    scopes.push_back(nodes_[i].scope);
    for (const double probability : nodes_[i].table) conditionals.push_back(std::log(probability));
  }
  return {FactorGraph(graph_->levels(), scopes), std::move(conditionals)};
}

void JunctionTree::rescale(const std::vector<bool>& chosen, const Rescale& update) {
  tour(nodes_.back(), chosen, update);
}

void JunctionTree::tour(Node& node, const std::vector<bool>& chosen, const Rescale& update) {
  std::vector<double> values;
  const auto multiply = [&](const Projection& projection) {
    projection.each([&](std::size_t i, std::size_t j) { node.table[i] *= values[j]; });
  };
  for (const auto& [f, projection] : node.factors) {
    if (!chosen[f]) continue;
    values.resize(graph_->factors()[f].size);
    projection.sum(node.table, values);
    update(f, values);
    multiply(projection);
  }
  for (const auto index : node.children) {
    auto& child = nodes_[index];
    values.resize(child.separator.size());
    const auto row = [&](std::size_t i) {
      return std::span(child.table).subspan(i * child.levels, child.levels);
    };
    child.from_parent.sum(node.table, values);
    for (std::size_t i = 0; i < values.size(); ++i) {
      for (auto& cell : row(i)) cell *= ratio(values[i], child.separator[i]);
    }
    tour(child, chosen, update);
    for (std::size_t i = 0; i < values.size(); ++i) {
      child.separator[i] = std::reduce(row(i).begin(), row(i).end());
      values[i] = ratio(child.separator[i], values[i]);
    }
    multiply(child.from_parent);
  }
}

}  // namespace ergon::graphs
