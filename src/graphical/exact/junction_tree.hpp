#pragma once

#include <functional>

#include "graphical/exact/elimination.hpp"
#include "graphical/exact/projection.hpp"

namespace ergon::graphs {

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
