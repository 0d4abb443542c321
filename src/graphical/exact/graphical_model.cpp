#include "graphical/exact/graphical_model.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "core/limits.hpp"
#include "graphical/exact/junction_tree.hpp"

namespace ergon::graphs {
namespace {

constexpr std::size_t kMarginalDraws = 1 << 14;

bool is_whole(const Rows& rows, std::size_t row) {
  return std::none_of(rows[row], rows[row] + rows.width, [](double v) { return std::isnan(v); });
}

std::vector<std::int32_t> draw_states(const GraphicalModel& model, std::size_t count,
                                      std::uint64_t seed) {
  const auto width = model.graph.variables();
  if (model.directed) {
    std::vector<std::int32_t> states(count * width);
    const auto sweep = Sweep::ancestral(model.graph);
    for_blocks(states, width, seed, [&](ChainBlock& block) { sweep.run(model.tables, block); });
    return states;
  }
  if (model.pool.empty()) return draw_states(model.as_directed(), count, seed);
  const Particles pool{.states = model.pool,
                       .log_weights = std::vector<double>(model.pool.size() / width)};
  return Annealing(model.graph, model.tables, Tables(model.graph.cells())).draw(pool, count, seed);
}

}  // namespace

std::vector<std::size_t> Variables::sizes() const {
  std::vector<std::size_t> result;
  result.reserve(levels.size());
  for (const auto& some : levels) result.push_back(std::max<std::size_t>(some.size(), 1));
  return result;
}

Factor Variables::joint() const {
  Scope all(names.size());
  std::iota(all.begin(), all.end(), 0);
  return make_factor(sizes(), all);
}

std::string Variables::spell(const Factor& factor, std::size_t index) const {
  Scope state(names.size());
  factor.assign(index, state.data());
  std::vector<std::string> parts;
  parts.reserve(factor.scope.size());
  for (const auto v : factor.scope)
    parts.push_back(fmt::format("{} = {}", names[v], levels[v][state[v]]));
  return fmt::format("{}", fmt::join(parts, ", "));
}

double Regression::mean(const double* row) const {
  const auto values = line_of(row);
  double total = values[0];
  for (std::size_t j = 0; j < parents.size(); ++j) total += values[1 + j] * row[parents[j]];
  return total;
}

double Regression::log_density(const double* row) const {
  const double deviation = line_of(row).back();
  const double z = (row[child] - mean(row)) / deviation;
  return -0.5 * z * z - std::log(deviation * std::sqrt(2 * std::numbers::pi));
}

void Regression::add_score(const double* row, double weight, double* score) const {
  const auto values = line_of(row);
  const double pull = weight * (row[child] - mean(row)) / values.back() / values.back();
  score[child] -= pull;
  for (std::size_t j = 0; j < parents.size(); ++j) score[parents[j]] += pull * values[1 + j];
}

double GraphicalModel::log_density(const double* row) const {
  double total = 0;
  for (const auto& factor : graph.factors())
    total += tables[factor.size > 1 ? factor.cell(row) : factor.offset];
  for (const auto& regression : regressions) total += regression.log_density(row);
  return total;
}

GraphicalModel GraphicalModel::as_directed() const {
  if (directed || !pool.empty()) return *this;
  auto [network, conditionals] = JunctionTree(graph, plan_elimination(graph)).directed(tables);
  return {.graph = std::move(network), .tables = std::move(conditionals), .directed = true};
}

void GraphicalModel::draw(std::span<double> rows, std::uint64_t seed) const {
  const auto width = graph.variables();
  Random random(seed);
  std::ranges::copy(draw_states(*this, rows.size() / width, random()), rows.begin());
  std::normal_distribution<double> normal;
  for (std::size_t first = 0; first < rows.size(); first += width) {
    auto* row = &rows[first];
    for (const auto& node : regressions)
      row[node.child] = node.mean(row) + node.line_of(row).back() * normal(random);
  }
}

Tables GraphicalModel::marginals() const {
  const auto plan = plan_elimination(graph);
  if (plan.cells > kQuickTreeCells) return shares_of(graph, draw_states(*this, kMarginalDraws, 0));
  Tables probabilities(graph.cells());
  JunctionTree(graph, plan).marginals(tables, probabilities);
  return probabilities;
}

void count_rows(const FactorGraph& graph, const Rows& rows, Tables& counts) {
  for (std::size_t i = 0; i < rows.count(); ++i) {
    const auto* row = rows[i];
    const bool has_all = is_whole(rows, i);
    const auto is_missing = [row](std::size_t v) { return std::isnan(row[v]); };
    for (const auto& factor : graph.factors()) {
      if (has_all || std::ranges::none_of(factor.scope, is_missing))
        counts[factor.size > 1 ? factor.cell(row) : factor.offset] += rows.weight(i);
    }
  }
}

void normalise_factors(const FactorGraph& graph, Tables& counts) {
  for (const auto& factor : graph.factors()) {
    const auto cells = factor.in(counts);
    const double total = std::reduce(cells.begin(), cells.end());
    for (auto& cell : cells) cell = total > 0 ? cell / total : 0;
  }
}

Tables full_table(const Variables& variables, const Rows& rows) {
  const auto joint = variables.joint();
  Tables counts(joint.size);
  for (std::size_t i = 0; i < rows.count(); ++i) {
    if (is_whole(rows, i)) counts[joint.cell(rows[i])] += rows.weight(i);
  }
  return counts;
}

Tables shares_of(const FactorGraph& graph, std::span<const std::int32_t> states) {
  const auto share = static_cast<double>(graph.variables()) / static_cast<double>(states.size());
  Tables shares(graph.cells());
  for (std::size_t first = 0; first < states.size(); first += graph.variables())
    graph.count(&states[first], share, shares);
  return shares;
}

}  // namespace ergon::graphs
