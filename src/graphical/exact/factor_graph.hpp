#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

// Graphical models on plain arrays. Their loops are too fine-grained for tensors.
namespace ergon::graphs {

using Scope = std::vector<std::size_t>;

/// One value for each cell of each factor of a graph: log-potentials, counts or probabilities.
using Tables = std::vector<double>;

/// A table over some variables, whose last varies fastest.
struct Factor {
  Scope scope;
  std::vector<std::size_t> strides;
  std::size_t offset = 0;  ///< Of its first cell among the graph's.
  std::size_t size = 1;

  template <class State>
  [[nodiscard]] std::size_t cell(const State* row) const {
    auto index = offset;
    for (std::size_t i = 0; i < scope.size(); ++i)
      index += strides[i] * static_cast<std::size_t>(static_cast<std::int32_t>(row[scope[i]]));
    return index;
  }

  /// Sets the scope's variables to the factor's own `index`-th combination.
  template <class State>
  void assign(std::size_t index, State* row) const {
    for (std::size_t i = 0; i < scope.size(); ++i) {
      const auto level = index / strides[i];
      row[scope[i]] = static_cast<State>(level);
      index %= strides[i];
    }
  }

  template <class Values>
  [[nodiscard]] auto in(Values& tables) const {
    return std::span(tables).subspan(offset, size);
  }
};

/// A float, since the product can be astronomical.
double count_cells(const std::vector<std::size_t>& levels, const Scope& scope);

Factor make_factor(const std::vector<std::size_t>& levels, Scope scope);

/// The shape of p(x) ∝ exp(Σ tables[cell of x in each factor]).
class FactorGraph {
 public:
  FactorGraph() = default;

  /// Factor v is variable v alone, and one for each of `scopes` follows. Refuses too many cells.
  FactorGraph(std::vector<std::size_t> levels, const std::vector<Scope>& scopes);

  [[nodiscard]] std::size_t variables() const { return levels_.size(); }
  [[nodiscard]] const std::vector<std::size_t>& levels() const { return levels_; }
  [[nodiscard]] const std::vector<Factor>& factors() const { return factors_; }

  /// The factors of the constructor's `scopes`.
  [[nodiscard]] std::span<const Factor> added() const {
    return std::span(factors_).subspan(variables());
  }

  [[nodiscard]] std::size_t cells() const { return cells_; }
  [[nodiscard]] std::size_t unary_cells() const {
    return added().empty() ? cells_ : added().front().offset;
  }

  template <class State>
  [[nodiscard]] double score(std::span<const double> tables, const State* row) const {
    double total = 0;
    for (const auto& factor : factors_) total += tables[factor.cell(row)];
    return total;
  }

  template <class State>
  void count(const State* row, double weight, std::span<double> tables) const {
    for (const auto& factor : factors_) tables[factor.cell(row)] += weight;
  }

 private:
  std::vector<std::size_t> levels_;
  std::vector<Factor> factors_;
  std::size_t cells_ = 0;
};

}  // namespace ergon::graphs
