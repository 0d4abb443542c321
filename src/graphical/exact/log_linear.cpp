#include "graphical/exact/log_linear.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/errors.hpp"
#include "core/limits.hpp"

namespace ergon::graphs {
namespace {

constexpr double kSmallestShare = 1e-6;

/// The cells of one factor that differ only along one axis.
struct Line {
  double* first;
  std::size_t stride;
  std::size_t levels;

  double& operator[](std::size_t level) const { return first[level * stride]; }

  [[nodiscard]] double sum() const {
    double total = 0;
    for (std::size_t k = 0; k < levels; ++k) total += (*this)[k];
    return total;
  }

  void add(double value) const {
    for (std::size_t k = 0; k < levels; ++k) (*this)[k] += value;
  }
};

/// Calls `visit(line, its cell in the factor without that axis)`.
template <class Visit>
void for_lines(const FactorGraph& graph, const Factor& factor, std::size_t axis,
               std::span<double> tables, const Visit& visit) {
  const auto stride = factor.strides[axis];
  const auto levels = graph.levels()[factor.scope[axis]];
  std::size_t rest = 0;
  for (std::size_t outer = 0; outer < factor.size; outer += stride * levels) {
    for (std::size_t inner = 0; inner < stride; ++inner) {
      auto* first = &tables[factor.offset + outer + inner];
      visit(Line{.first = first, .stride = stride, .levels = levels}, rest++);
    }
  }
}

Scope without(Scope scope, std::size_t axis) {
  scope.erase(scope.begin() + static_cast<std::ptrdiff_t>(axis));
  return scope;
}

std::vector<Scope> closure_of(const std::vector<std::size_t>& levels, std::vector<Scope> pending) {
  std::set<Scope> terms;
  double cells = 0;
  while (!pending.empty()) {
    auto term = std::move(pending.back());
    pending.pop_back();
    std::ranges::sort(term);
    if (term.size() < 2 || !terms.insert(term).second) continue;
    // A column with one level adds no cells, but it doubles the terms like any other.
    cells += std::max(count_cells(levels, term), std::exp2(term.size()));
    if (cells > kMostTableCells) {
      throw bad_input(
          "the cliques and their subsets have more than the limit of {} cells. Use smaller "
          "cliques.",
          kMostTableCells);
    }
    for (std::size_t axis = 0; axis < term.size(); ++axis) pending.push_back(without(term, axis));
  }
  std::vector<Scope> sorted(terms.begin(), terms.end());
  std::ranges::stable_sort(sorted, {}, &Scope::size);
  return sorted;
}

}  // namespace

LogLinear::LogLinear(std::vector<std::size_t> levels, const std::vector<Scope>& cliques) {
  const auto terms = closure_of(levels, cliques);
  graph_ = FactorGraph(std::move(levels), terms);
  maximal_.assign(graph_.factors().size(), true);
  std::map<Scope, std::size_t> places;
  for (const auto& [scope, strides, offset, size] : graph_.factors()) {
    places[scope] = smaller_.size();
    auto& subsets = smaller_.emplace_back();
    for (std::size_t axis = 0; axis < scope.size() && scope.size() > 1; ++axis) {
      subsets.push_back(places.at(without(scope, axis)));
      maximal_[subsets.back()] = false;
    }
  }
}

std::int64_t LogLinear::free_parameters() const {
  std::int64_t total = 0;
  for (const auto& factor : graph_.factors()) {
    std::int64_t free = 1;
    for (const auto v : factor.scope) free *= static_cast<std::int64_t>(graph_.levels()[v]) - 1;
    total += free;
  }
  return total;
}

void LogLinear::to_effects(Tables& tables) const {
  const auto& factors = graph_.factors();
  for (auto f = factors.size(); f-- > 0;) {
    for (std::size_t axis = 0; axis < factors[f].scope.size(); ++axis) {
      for_lines(graph_, factors[f], axis, tables, [&](const Line& line, std::size_t rest) {
        const double mean = line.sum() / static_cast<double>(line.levels);
        line.add(-mean);
        if (!smaller_[f].empty()) tables[factors[smaller_[f][axis]].offset + rest] += mean;
      });
    }
  }
}

double LogLinear::add_penalty(Tables tables, double weight, Tables& gradient) const {
  if (weight == 0) return 0;
  to_effects(tables);
  double squares = 0;
  for (const double effect : tables) squares += effect * effect;

  // The transpose of `to_effects`: its steps transposed, in reverse.
  const auto& factors = graph_.factors();
  for (std::size_t f = 0; f < factors.size(); ++f) {
    for (auto axis = smaller_[f].size(); axis-- > 0;) {
      for_lines(graph_, factors[f], axis, tables, [&](const Line& line, std::size_t rest) {
        const double below = tables[factors[smaller_[f][axis]].offset + rest];
        line.add((below - line.sum()) / static_cast<double>(line.levels));
      });
    }
  }
  for (std::size_t i = 0; i < tables.size(); ++i) gradient[i] += weight * tables[i];
  return weight * squares / 2;
}

Coordinates::Coordinates(const FactorGraph& graph, const Tables& margins, bool whiten, double ridge)
    : graph_(&graph), scales_(graph.cells(), 1) {
  for (std::size_t v = 0; v < graph.variables(); ++v) {
    const double added = std::max(kSmallestShare, std::min(ridge, 1.0));
    const double total = 1 + added * static_cast<double>(graph.levels()[v]);
    for (const double share : graph.factors()[v].in(margins))
      shares_.push_back((share + added) / total);
  }
  if (!whiten) return;
  Scope state(graph.variables());
  for (const auto& factor : graph.factors()) {
    for (std::size_t i = 0; i < factor.size; ++i) {
      factor.assign(i, state.data());
      double share = 1;
      for (const auto v : factor.scope) share *= shares_[graph.factors()[v].offset + state[v]];
      scales_[factor.offset + i] = 1 / std::sqrt(share + ridge);
    }
  }
}

Tables Coordinates::tables_at(std::span<const double> x) const {
  Tables tables(x.size());
  std::ranges::transform(x, scales_, tables.begin(), std::multiplies());
  for (const auto& factor : graph_->factors()) {
    for (std::size_t axis = 0; axis < factor.scope.size(); ++axis) {
      const auto shares = graph_->factors()[factor.scope[axis]].in(shares_);
      for_lines(*graph_, factor, axis, tables, [&](const Line& line, std::size_t) {
        double mean = 0;
        for (std::size_t k = 0; k < line.levels; ++k) mean += shares[k] * line[k];
        line.add(-mean);
      });
    }
  }
  for (std::size_t i = 0; i < shares_.size(); ++i) tables[i] += std::log(shares_[i]);
  return tables;
}

void Coordinates::pull_back(std::span<double> gradient) const {
  for (const auto& factor : graph_->factors()) {
    for (std::size_t axis = 0; axis < factor.scope.size(); ++axis) {
      const auto shares = graph_->factors()[factor.scope[axis]].in(shares_);
      for_lines(*graph_, factor, axis, gradient, [&](const Line& line, std::size_t) {
        const double total = line.sum();
        for (std::size_t k = 0; k < line.levels; ++k) line[k] -= shares[k] * total;
      });
    }
  }
  std::ranges::transform(gradient, scales_, gradient.begin(), std::multiplies());
}

}  // namespace ergon::graphs
