#pragma once

#include <numeric>

#include "graphical/exact/graphical_model.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {

/// Two to six variables of two to four levels, with random cliques of up to three.
inline graphs::GraphicalModel random_field(std::uint64_t seed) {
  Random random(shifted_seed(seed));
  std::vector<std::size_t> levels(2 + random() % 5);
  for (auto& count : levels) count = 2 + random() % 3;
  std::vector<graphs::Scope> cliques(1 + random() % 7, graphs::Scope(levels.size()));
  for (auto& clique : cliques) {
    std::iota(clique.begin(), clique.end(), 0);
    std::ranges::shuffle(clique, random);
    clique.resize(std::min<std::size_t>(levels.size(), 2 + random() % 2));
  }
  graphs::GraphicalModel field{.graph = {levels, cliques}, .tables = {}};
  std::normal_distribution<double> normal(0, 0.6);
  while (field.tables.size() < field.graph.cells()) field.tables.push_back(normal(random));
  return field;
}

/// Every state, as `[states, variables]` float64.
inline Tensor all_states(const std::vector<std::size_t>& levels) {
  std::vector<Tensor> axes;
  axes.reserve(levels.size());
  for (const auto count : levels) axes.push_back(at::arange(count, at::kDouble));
  return at::cartesian_prod(axes).view({-1, std::ssize(levels)});
}

/// The oracle for inference: a sum over every state.
struct Enumeration {
  Enumeration(const graphs::FactorGraph& graph, const graphs::Tables& tables)
      : states(all_states(graph.levels())), marginals(graph.cells()) {
    const auto row = [&](std::size_t i) { return &values_of(states)[i * graph.variables()]; };
    std::vector<double> scores(states.size(0));
    for (std::size_t i = 0; i < scores.size(); ++i) scores[i] = graph.score(tables, row(i));
    log_z = scalar(at::tensor(scores).logsumexp(0));
    probabilities = at::tensor(scores).softmax(0);
    for (std::size_t i = 0; i < scores.size(); ++i)
      graph.count(row(i), values_of(probabilities)[i], marginals);
  }

  Tensor states;
  Tensor probabilities;
  double log_z = 0;
  graphs::Tables marginals;
};

/// Names for `counts` levels: 0, 1, ….
inline Levels numbered_levels(const std::vector<std::size_t>& counts) {
  Levels levels(counts.size());
  for (std::size_t v = 0; v < counts.size(); ++v) {
    for (std::size_t k = 0; k < counts[v]; ++k) levels[v].push_back(std::to_string(k));
  }
  return levels;
}

/// The graph's added factors, as a list over x1, x2, ….
inline std::string cliques_of(const graphs::FactorGraph& graph) {
  std::string text;
  for (const auto& factor : graph.added()) {
    for (const auto v : factor.scope) text += fmt::format("x{}:", v + 1);
    text.back() = ',';
  }
  text.pop_back();
  return text;
}

inline nlohmann::json parameters_of(const Model& model) {
  return nlohmann::json::parse(model.describe())["parameters"];
}
inline Fit fit_of(const TrainResult& result) { return result.summary.fit.value_or(Fit()); }

inline double objective_of(const Summary& summary) {
  return summary.fit.value_or(Fit()).objective.value_or(NAN);
}

}  // namespace ergon::test
