#include "graphical/exact/gibbs.hpp"

#include <algorithm>
#include <cmath>

namespace ergon::graphs {
namespace {

/// An impossible cell is merely this unlikely, so that a chain which starts in one finds a way out.
constexpr double kFloor = -1e4;

/// Each chain's cell in `factor`, with the variable `skipped` at its first level.
Lanes<std::int32_t> cells_of(const Factor& factor, const ChainBlock& block, std::size_t skipped) {
  Lanes<std::int32_t> cells{};
  for (std::size_t i = 0; i < factor.scope.size(); ++i) {
    if (factor.scope[i] == skipped) continue;
    const auto stride = static_cast<std::int32_t>(factor.strides[i]);
    const auto& states = block.states[factor.scope[i]];
    for (std::size_t c = 0; c < kLanes; ++c) cells[c] += stride * states[c];
  }
  return cells;
}

void add_factor(const Factor& factor, const double* table, std::size_t variable,
                const ChainBlock& block, std::span<Lanes<float>> logits) {
  const auto place = std::ranges::find(factor.scope, variable) - factor.scope.begin();
  const auto value = [table](std::size_t cell) {
    return static_cast<float>(std::max(table[cell], kFloor));
  };
  const auto stride = factor.strides[place];
  if (factor.scope.size() == 2 && factor.size == 2 * logits.size()) {
    // A binary neighbour, the commonest kind, needs a select and no gather.
    const auto& states = block.states[factor.scope[1 - place]];
    for (std::size_t k = 0; k < logits.size(); ++k) {
      const float off = value(k * stride);
      const float on = value(k * stride + factor.strides[1 - place]);
      for (std::size_t c = 0; c < kLanes; ++c) logits[k][c] += states[c] == 0 ? off : on;
    }
    return;
  }
  const auto cells = cells_of(factor, block, variable);
  for (std::size_t k = 0; k < logits.size(); ++k) {
    for (std::size_t c = 0; c < kLanes; ++c) logits[k][c] += value(k * stride + cells[c]);
  }
}

/// Turns one chain's logits into weights, and gives their sum.
double exponentiate(std::span<Lanes<float>> logits, std::size_t lane) {
  double total = 0;
  for (auto& level : logits) total += level[lane] = std::exp(level[lane]);
  return total;
}

}  // namespace

void for_blocks(std::span<std::int32_t> states, std::size_t variables, std::uint64_t seed,
                const std::function<void(ChainBlock&)>& work) {
  if (variables == 0) return;
  const auto chains = states.size() / variables;
#pragma omp parallel for if (chains > kLanes)
  for (std::size_t first = 0; first < chains; first += kLanes) {
    ChainBlock block{.states = std::vector<Lanes<std::int32_t>>(variables),
                     .first = first,
                     .count = std::min(kLanes, chains - first),
                     .random = Random(seed ^ (0x9E3779B97F4A7C15U * (first + 1)))};
    const auto rows = states.subspan(first * variables);
    for (std::size_t c = 0; c < block.count; ++c) {
      for (std::size_t v = 0; v < variables; ++v) block.states[v][c] = rows[c * variables + v];
    }
    work(block);
    for (std::size_t c = 0; c < block.count; ++c) {
      for (std::size_t v = 0; v < variables; ++v) rows[c * variables + v] = block.states[v][c];
    }
  }
}

Lanes<double> scores(const FactorGraph& graph, std::span<const double> tables,
                     const ChainBlock& block) {
  Lanes<double> totals{};
  for (const auto& factor : graph.factors()) {
    const auto cells = cells_of(factor, block, graph.variables());
    const auto* table = &tables[factor.offset];
    for (std::size_t c = 0; c < kLanes; ++c) totals[c] += std::max(table[cells[c]], kFloor);
  }
  return totals;
}

Sweep Sweep::gibbs(const FactorGraph& graph) {
  std::vector<Step> steps(graph.variables());
  for (std::size_t f = 0; f < graph.factors().size(); ++f) {
    for (const auto variable : graph.factors()[f].scope) {
      steps[variable].variable = variable;
      steps[variable].factors.push_back(f);
    }
  }
  return {graph, std::move(steps)};
}

Sweep Sweep::ancestral(const FactorGraph& graph) {
  std::vector<Step> steps;
  for (auto f = graph.variables(); f < graph.factors().size(); ++f)
    steps.push_back({.variable = graph.factors()[f].scope.back(), .factors = {f}});
  return {graph, std::move(steps)};
}

void Sweep::find_logits(const Step& step, std::span<const double> tables, const ChainBlock& block,
                        std::span<const Lanes<float>> fields, float power,
                        std::vector<Lanes<float>>& logits) const {
  const auto& factors = graph_->factors();
  logits.assign(graph_->levels()[step.variable], {});
  for (const auto f : step.factors)
    add_factor(factors[f], &tables[factors[f].offset], step.variable, block, logits);

  Lanes<float> top{};
  top.fill(-INFINITY);
  for (std::size_t k = 0; k < logits.size(); ++k) {
    const auto field = fields.empty() ? Lanes<float>{} : fields[factors[step.variable].offset + k];
    for (std::size_t c = 0; c < kLanes; ++c) {
      logits[k][c] = power * logits[k][c] + field[c];
      top[c] = std::max(top[c], logits[k][c]);
    }
  }
  for (auto& level : logits) {
    for (std::size_t c = 0; c < kLanes; ++c) level[c] -= top[c];
  }
}

void Sweep::run(std::span<const double> tables, ChainBlock& block,
                std::span<const Lanes<float>> fields, float power) const {
  std::vector<Lanes<float>> logits;
  for (const auto& step : steps_) {
    find_logits(step, tables, block, fields, power, logits);
    for (std::size_t c = 0; c < block.count; ++c) {
      const double threshold = exponentiate(logits, c) * uniform(block.random);
      double below = 0;
      std::int32_t level = 0;
      for (std::size_t k = 0; k + 1 < logits.size(); ++k)
        level += (below += logits[k][c]) <= threshold ? 1 : 0;
      block.states[step.variable][c] = level;
    }
  }
}

Lanes<double> Sweep::pseudo_likelihoods(std::span<const double> tables, const ChainBlock& block,
                                        std::span<const Lanes<float>> fields) const {
  Lanes<double> totals{};
  std::vector<Lanes<float>> logits;
  for (const auto& step : steps_) {
    find_logits(step, tables, block, fields, 1, logits);
    for (std::size_t c = 0; c < block.count; ++c) {
      totals[c] += logits[block.states[step.variable][c]][c];
      totals[c] -= std::log(exponentiate(logits, c));
    }
  }
  return totals;
}

}  // namespace ergon::graphs
