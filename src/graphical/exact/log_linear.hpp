#pragma once

#include "graphical/exact/factor_graph.hpp"

namespace ergon::graphs {

/// A hierarchical log-linear model: a term for each clique, and for every subset of one.
class LogLinear {
 public:
  LogLinear(std::vector<std::size_t> levels, const std::vector<Scope>& cliques);

  /// Its factors are the terms, smaller ones first.
  [[nodiscard]] const FactorGraph& graph() const { return graph_; }

  /// For each term, whether it is part of no other.
  [[nodiscard]] const std::vector<bool>& maximal() const { return maximal_; }

  [[nodiscard]] std::int64_t free_parameters() const;

  /// Rewrites finite tables as effects, which sum to zero along every axis and are unique, without
  /// changing the distribution.
  void to_effects(Tables& tables) const;

  /// Gives `weight` · ½‖effects‖², and adds its gradient in the tables to `gradient`.
  double add_penalty(Tables tables, double weight, Tables& gradient) const;

 private:
  FactorGraph graph_;
  std::vector<bool> maximal_;
  std::vector<Scope> smaller_;  // For each term and axis, the term without that variable.
};

/// What an optimiser moves in place of the tables. Each term is centred on the data's one-way
/// margins, which leaves it nearly uncorrelated with its subsets.
class Coordinates {
 public:
  /// With `whiten`, the curvature is also 1 in every direction, as long as the variables are
  /// independent. `ridge` is the penalty's own curvature.
  Coordinates(const FactorGraph& graph, const Tables& margins, bool whiten, double ridge);

  /// The independent model is at zero.
  [[nodiscard]] Tables tables_at(std::span<const double> x) const;

  /// Turns a gradient in the tables into one in the coordinates.
  void pull_back(std::span<double> gradient) const;

 private:
  const FactorGraph* graph_;
  Tables shares_;  // By unary cell, and never zero.
  Tables scales_;
};

}  // namespace ergon::graphs
