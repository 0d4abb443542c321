#pragma once

#include <algorithm>
#include <functional>

#include "graphical/exact/elimination.hpp"

namespace ergon::graphs {

/// Pairs each cell of a table with the cell of another that agrees with it. A variable that only
/// the other has is at its first level. The map is the sum of two short lists, so it takes memory
/// like the root of the table's size.
class Projection {
 public:
  Projection() = default;

  Projection(const std::vector<std::size_t>& levels, const Scope& scope, const Factor& other) {
    constexpr std::size_t kRun = 256;
    for (auto i = scope.size(); i-- > 0;) {
      const auto place = std::ranges::find(other.scope, scope[i]);
      const auto stride =
          place == other.scope.end() ? 0 : other.strides[place - other.scope.begin()];
      auto& list = inner_.size() < kRun ? inner_ : outer_;
      const auto added = list.size() * (levels[scope[i]] - 1);
      for (std::size_t j = 0; j < added; ++j) list.push_back(list[j] + stride);
    }
  }

  /// Calls `visit(cell, other's cell)` in order.
  template <class Visit>
  void each(const Visit& visit) const {
    std::size_t cell = 0;
    for (const auto outer : outer_) {
      for (const auto inner : inner_) visit(cell++, outer + inner);
    }
  }

  void sum(std::span<const double> table, std::span<double> other) const {
    std::ranges::fill(other, 0);
    each([&](std::size_t i, std::size_t j) { other[j] += table[i]; });
  }

 private:
  std::vector<std::size_t> outer_{0};
  std::vector<std::size_t> inner_{0};
};

/// Exact inference, at a cost set by the tree width. There is one node for each variable: merging
/// them into maximal cliques would make every factor touch the largest table.
class JunctionTree {
 public:
  /// `graph` must outlive this.
  JunctionTree(const FactorGraph& graph, const Elimination& plan);

  /// Gives log Z, which is −∞ if no state is possible.
  double log_z(std::span<const double> tables) { return collect(tables, /*maximise=*/false); }

  /// Gives log Z, and writes the probability of every cell.
  double marginals(std::span<const double> tables, std::span<double> probabilities);

  /// Writes the likeliest state.
  void best(std::span<const double> tables, std::span<std::int32_t> state);

  /// The same distribution as one table for each variable given earlier ones, as in a network.
  std::pair<FactorGraph, Tables> directed(std::span<const double> tables);

  /// Gets a factor and its present marginal, and turns that into ratios to multiply the factor by.
  using Rescale = std::function<void(std::size_t factor, std::span<double> values)>;

  /// After `marginals`: rescales each chosen factor in turn. Beliefs move only along the walk, so
  /// the whole pass costs about as much as one inference.
  void rescale(const std::vector<bool>& chosen, const Rescale& update);

 private:
  struct Node {
    Scope scope;
    std::size_t levels = 0;  ///< Of its own variable, which is last.
    std::vector<double> table;
    std::vector<double> separator;  ///< Over the rest of the scope.
    Projection from_parent;
    std::vector<std::size_t> children;
    std::vector<std::pair<std::size_t, Projection>> factors;
  };

  double collect(std::span<const double> tables, bool maximise);
  void distribute();
  void tour(Node& node, const std::vector<bool>& chosen, const Rescale& update);

  const FactorGraph* graph_;
  std::vector<Node> nodes_;  // Children come first. The last is a root with an empty scope.
};

}  // namespace ergon::graphs
