#include "graphical/exact/gaussian_block.hpp"

#include <algorithm>
#include <map>
#include <numbers>
#include <set>

#include "core/errors.hpp"

namespace ergon::graphs {
namespace {

constexpr double kMostCombinations = 1 << 16;

}  // namespace

double GaussianBlock::Solution::deviation(std::size_t place, std::size_t count) const {
  std::vector<double> unit(count);
  unit[place] = 1;
  precision.solve_lower(unit);
  return std::sqrt(std::inner_product(unit.begin(), unit.end(), unit.begin(), 0.0));
}

GaussianBlock::Solution GaussianBlock::solve(std::span<const double> observed,
                                             std::size_t combination) const {
  Solution solution{.row = {observed.begin(), observed.end()}, .precision = {}};
  auto* row = solution.row.data();
  given.assign(combination, row);

  // One Newton step is exact. Starting at the prior means keeps it small, whatever the offsets.
  const auto size = hidden.size();
  std::vector<double> precision(size * size);
  std::vector<double> step(size);
  std::vector<std::pair<std::size_t, double>> slopes;
  for (const auto* node : regressions) {
    const auto line = node->line_of(row);
    slopes.clear();
    const auto add_slope = [&](std::size_t variable, double slope) {
      const auto place = std::ranges::lower_bound(hidden, variable);
      if (place != hidden.end() && *place == variable)
        slopes.emplace_back(place - hidden.begin(), slope / line.back());
    };
    add_slope(node->child, 1);
    if (!slopes.empty()) row[node->child] = node->mean(row);
    for (std::size_t j = 0; j < node->parents.size(); ++j)
      add_slope(node->parents[j], -line[1 + j]);
    const double residual = (row[node->child] - node->mean(row)) / line.back();
    for (const auto& [i, slope] : slopes) {
      step[i] -= slope * residual;
      for (const auto& [j, other] : slopes) precision[i * size + j] += slope * other;
    }
  }
  solution.precision = Cholesky(std::move(precision), size, 0);
  if (solution.precision.dependent())
    throw run_failed("the missing cells' covariance is too close to singular. Give more of them.");
  solution.precision.solve_lower(step);
  solution.precision.solve_upper(step);
  for (std::size_t i = 0; i < size; ++i) {
    row[hidden[i]] += step[i];
    solution.log_marginal +=
        std::log(std::sqrt(2 * std::numbers::pi) / solution.precision.at(i, i));
  }
  for (const auto* node : regressions) solution.log_marginal += node->log_density(row);
  return solution;
}

std::vector<GaussianBlock> find_gaussian_blocks(const GraphicalModel& model,
                                                const std::vector<bool>& hidden) {
  Scope leaders(hidden.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](std::size_t variable) {
    while (leaders[variable] != variable) variable = leaders[variable] = leaders[leaders[variable]];
    return variable;
  };
  for (const auto& node : model.regressions) {
    for (const auto parent : node.parents) {
      if (hidden[parent]) leaders[leader_of(node.child)] = leader_of(parent);
    }
  }
  std::map<std::size_t, std::vector<const Regression*>> groups;
  for (const auto& node : model.regressions) groups[leader_of(node.child)].push_back(&node);

  std::vector<GaussianBlock> blocks;
  for (const auto& [leader, nodes] : groups) {
    std::set<std::size_t> continuous;
    std::set<std::size_t> categorical;
    for (const auto* node : nodes) {
      if (hidden[node->child]) continuous.insert(node->child);
      std::ranges::copy_if(node->given.scope, std::inserter(categorical, categorical.end()),
                           [&](std::size_t parent) { return hidden[parent]; });
    }
    const Scope given(categorical.begin(), categorical.end());
    if (count_cells(model.graph.levels(), given) > kMostCombinations) {
      throw bad_input(
          "the missing categorical parents of continuous columns have more than the limit of {} "
          "combinations. Give more of them.",
          kMostCombinations);
    }
    blocks.push_back({.regressions = nodes,
                      .hidden = {continuous.begin(), continuous.end()},
                      .given = make_factor(model.graph.levels(), given)});
  }
  return blocks;
}

}  // namespace ergon::graphs
