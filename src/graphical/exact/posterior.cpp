#include "graphical/exact/posterior.hpp"

#include <map>
#include <numbers>

#include <utility>
#include "core/limits.hpp"

namespace ergon::graphs {
namespace {

constexpr std::size_t kParticles = 256;
constexpr std::size_t kTemperatures = 200;

/// Annealing puts a floor under impossible cells, so it ends this low and not at −∞.
constexpr double kImpossible = -5e3;

struct Component {
  double weight = 0;
  double mean = 0;
  double deviation = 0;
};

double quantile(const std::vector<Component>& mixture, double share) {
  double low = INFINITY;
  double high = -HUGE_VAL;
  for (const auto& part : mixture) {
    low = std::min(low, part.mean - 10 * part.deviation);
    high = std::max(high, part.mean + 10 * part.deviation);
  }
  for (int i = 0; i < 50; ++i) {
    const double middle = (low + high) / 2;
    double below = 0;
    for (const auto& [weight, mean, deviation] : mixture)
      below += weight * std::erfc((mean - middle) / (deviation * std::numbers::sqrt2)) / 2;
    (below < share ? low : high) = middle;
  }
  return (low + high) / 2;
}

}  // namespace

Posterior::Posterior(const GraphicalModel& model, const std::vector<bool>& hidden)
    : model_(&model), blocks_(find_gaussian_blocks(model, hidden)), row_(hidden.size()) {
  auto is_free = hidden;
  for (const auto& node : model.regressions) is_free[node.child] = false;
  Scope places(hidden.size());
  std::vector<std::size_t> levels;
  for (std::size_t v = 0; v < hidden.size(); ++v) {
    if (!is_free[v]) continue;
    places[v] = categorical_.size();
    categorical_.push_back(v);
    levels.push_back(model.graph.levels()[v]);
  }
  const auto renumbered = [&](Scope scope) {
    for (auto& v : scope) v = places[v];
    return scope;
  };

  std::vector<Scope> scopes(1);
  for (const auto& block : blocks_) scopes.push_back(renumbered(block.given.scope));
  std::vector<std::size_t> destinations;
  for (const auto& factor : model.graph.factors()) {
    auto scope = factor.scope;
    std::erase_if(scope, [&](std::size_t v) { return !is_free[v]; });
    slices_.push_back({.source = &factor, .cells = {model.graph.levels(), scope, factor}});
    if (scope.size() > 1) scopes.push_back(renumbered(scope));
    const auto added = levels.size() + (scope.empty() ? 0 : scopes.size() - 1);
    destinations.push_back(scope.size() == 1 ? places[scope[0]] : added);
  }
  graph_ = FactorGraph(levels, scopes);
  for (std::size_t i = 0; i < slices_.size(); ++i)
    slices_[i].offset = graph_.factors()[destinations[i]].offset;
  tables_.resize(graph_.cells());
  marginals_.resize(graph_.cells());

  const auto plan = plan_elimination(graph_);
  if (plan.cells <= kQuickTreeCells) tree_.emplace(graph_, plan);
  cost_ =
      static_cast<double>(slices_.size()) +
      (tree_ ? 10 * plan.cells : static_cast<double>(kParticles * kTemperatures * scopes.size()));
  for (const auto& block : blocks_) {
    const auto size = block.hidden.size() + 3;
    cost_ += static_cast<double>(block.given.size * block.regressions.size() * size * size);
  }
}

const Factor& Posterior::factor_of(const GaussianBlock& block) const {
  return graph_.added()[1 + (&block - blocks_.data())];
}

void Posterior::observe(const double* row) {
  for (std::size_t v = 0; v < row_.size(); ++v) row_[v] = std::isnan(row[v]) ? 0 : row[v];
  std::ranges::fill(tables_, 0);
  for (const auto& [source, offset, cells] : slices_) {
    const auto* from =
        &model_->tables[source->size > 1 ? source->cell(row_.data()) : source->offset];
    cells.each([&](std::size_t i, std::size_t j) { tables_[offset + i] += from[j]; });
  }
  for (const auto& block : blocks_) {
    for (std::size_t i = 0; i < block.given.size; ++i)
      factor_of(block).in(tables_)[i] = block.solve(row_, i).log_marginal;
  }
}

Particles Posterior::anneal(const FactorGraph& graph, const Tables& tables) {
  return Annealing(graph, tables, Tables(graph.cells())).forward(kParticles, kTemperatures, 0);
}

double Posterior::log_marginal(const double* row) {
  observe(row);
  if (tree_) return tree_->log_z(tables_);
  const double constant = std::exchange(tables_[graph_.unary_cells()], 0);
  const double estimate = log_mean_weight(anneal(graph_, tables_).log_weights).value;
  return estimate < kImpossible ? -HUGE_VAL : constant + estimate;
}

bool Posterior::infer(const double* row) {
  observe(row);
  if (tree_) return std::isfinite(tree_->marginals(tables_, marginals_));
  const auto particles = anneal(graph_, tables_);
  const auto shares = particles.shares();
  std::ranges::fill(marginals_, 0);
  for (std::size_t i = 0; i < shares.size(); ++i)
    graph_.count(&particles.states[i * graph_.variables()], shares[i], marginals_);
  return log_mean_weight(particles.log_weights).value > kImpossible;
}

bool Posterior::add_score(const double* row, double* score) {
  if (!infer(row)) return false;
  // The marginal's score is the mean of the joint's, which is linear in the hidden values.
  for (const auto& block : blocks_) {
    for (std::size_t i = 0; i < block.given.size; ++i) {
      const auto means = block.solve(row_, i).row;
      for (const auto* node : block.regressions)
        node->add_score(means.data(), factor_of(block).in(marginals_)[i], score);
    }
  }
  return true;
}

void Posterior::guess_continuous(const GaussianBlock& block, double level, Guess* guesses) const {
  std::vector<std::vector<Component>> mixtures(block.hidden.size());
  for (std::size_t i = 0; i < block.given.size; ++i) {
    const double weight = factor_of(block).in(marginals_)[i];
    if (weight == 0) continue;
    const auto solution = block.solve(row_, i);
    for (std::size_t j = 0; j < mixtures.size(); ++j) {
      mixtures[j].push_back({.weight = weight,
                             .mean = solution.row[block.hidden[j]],
                             .deviation = solution.deviation(j, mixtures.size())});
    }
  }
  for (std::size_t j = 0; j < mixtures.size(); ++j) {
    auto& guess = guesses[block.hidden[j]];
    guess = {.low = quantile(mixtures[j], (1 - level) / 2),
             .high = quantile(mixtures[j], (1 + level) / 2)};
    for (const auto& part : mixtures[j]) guess.value += part.weight * part.mean;
  }
}

bool Posterior::guess(const double* row, double level, Guess* guesses) {
  if (!infer(row)) return false;
  for (std::size_t i = 0; i < categorical_.size(); ++i) {
    const auto shares = graph_.factors()[i].in(marginals_);
    const auto likeliest = std::ranges::max_element(shares);
    guesses[categorical_[i]] = {.value = static_cast<double>(likeliest - shares.begin()),
                                .probability = *likeliest};
  }
  for (const auto& block : blocks_) guess_continuous(block, level, guesses);
  return true;
}

void Posterior::draw_continuous(const GaussianBlock& block, std::span<double> rows,
                                Random& random) const {
  std::map<std::size_t, GaussianBlock::Solution> solutions;
  std::normal_distribution<double> normal;
  std::vector<double> noise(block.hidden.size());
  for (std::size_t first = 0; first < rows.size(); first += row_.size()) {
    const auto combination = block.given.cell(&rows[first]);
    auto& solution = solutions[combination];
    if (solution.row.empty()) solution = block.solve(row_, combination);
    for (auto& value : noise) value = normal(random);
    solution.precision.solve_upper(noise);
    for (std::size_t j = 0; j < noise.size(); ++j)
      rows[first + block.hidden[j]] = solution.row[block.hidden[j]] + noise[j];
  }
}

bool Posterior::draw(const double* row, std::span<double> rows, std::uint64_t seed) {
  if (!infer(row)) return false;
  Random random(seed);
  const auto count = rows.size() / row_.size();
  std::vector<double> states(count * graph_.variables());
  if (!tree_) {
    const Annealing annealing(graph_, tables_, marginals_);
    const auto particles = annealing.forward(4 * kParticles, kTemperatures, random());
    std::ranges::copy(annealing.draw(particles, count, random()), states.begin());
  } else if (!states.empty()) {
    GraphicalModel{.graph = graph_, .tables = tables_}.draw(states, random());
  }
  for (std::size_t i = 0; i < count; ++i) {
    auto* drawn = &rows[i * row_.size()];
    std::ranges::copy(row_, drawn);
    for (std::size_t j = 0; j < categorical_.size(); ++j)
      drawn[categorical_[j]] = states[i * categorical_.size() + j];
  }
  for (const auto& block : blocks_) draw_continuous(block, rows, random);
  return true;
}

}  // namespace ergon::graphs
