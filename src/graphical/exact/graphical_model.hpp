#pragma once

#include <string>

#include "graphical/exact/annealing.hpp"

namespace ergon::graphs {

struct Variables {
  std::vector<std::string> names;
  std::vector<std::vector<std::string>> levels;  ///< None for a continuous variable.

  [[nodiscard]] bool is_continuous(std::size_t variable) const { return levels[variable].empty(); }

  /// For a factor graph, in which a continuous variable is a bystander with one level.
  [[nodiscard]] std::vector<std::size_t> sizes() const;

  /// The table over all of them.
  [[nodiscard]] Factor joint() const;

  /// For a message, such as `A = yes, B = 2`: the factor's own `index`-th combination.
  [[nodiscard]] std::string spell(const Factor& factor, std::size_t index) const;
};

/// A view of row-major rows. A category is its level's index, and a missing cell is NaN.
struct Rows {
  std::span<const double> values;
  std::size_t width = 1;
  std::span<const double> weights = {};  ///< None if each row counts once.

  [[nodiscard]] std::size_t count() const { return values.size() / width; }
  [[nodiscard]] const double* operator[](std::size_t row) const { return &values[row * width]; }
  [[nodiscard]] double weight(std::size_t row) const { return weights.empty() ? 1 : weights[row]; }
};

/// A continuous variable that is normal about a linear function of its continuous parents.
struct Regression {
  std::size_t child = 0;
  Scope parents;
  Factor given;  ///< Its categorical parents.
  /// For each combination of those: the intercept, a slope for each parent, and the deviation.
  std::vector<double> coefficients = {};

  [[nodiscard]] std::span<const double> line(std::size_t combination) const {
    return std::span(coefficients).subspan(combination * (parents.size() + 2), parents.size() + 2);
  }
  [[nodiscard]] std::span<const double> line_of(const double* row) const {
    return line(given.cell(row));
  }
  [[nodiscard]] double mean(const double* row) const;
  [[nodiscard]] double log_density(const double* row) const;

  /// Adds `weight` times the gradient of `log_density`.
  void add_score(const double* row, double weight, double* score) const;
};

/// Tables over the categorical variables, times a regression for each continuous one.
struct GraphicalModel {
  FactorGraph graph;
  Tables tables;  ///< Log-potentials.
  /// If so, each added factor holds its last variable's log-probabilities, after its parents' own.
  bool directed = false;
  std::vector<Regression> regressions = {};  ///< Parents first.
  std::vector<std::int32_t> pool = {};       ///< Settled states, of a field too wide to be exact.

  /// Up to log Z, for a row with no missing cell.
  [[nodiscard]] double log_density(const double* row) const;

  /// The categorical part of the same model as a network, unless it has a pool.
  [[nodiscard]] GraphicalModel as_directed() const;

  /// Fills row-major `rows` with draws.
  void draw(std::span<double> rows, std::uint64_t seed) const;

  /// The probability of every cell: exact where the tree width allows, and otherwise from draws.
  [[nodiscard]] Tables marginals() const;
};

/// Adds each row's weight to every factor in which it has no missing cell.
void count_rows(const FactorGraph& graph, const Rows& rows, Tables& counts);

/// Scales each factor's cells to sum to 1, unless they are all 0.
void normalise_factors(const FactorGraph& graph, Tables& counts);

/// The weight of the whole rows in each cell of `variables.joint()`.
Tables full_table(const Variables& variables, const Rows& rows);

/// The share of the row-major `states` in every cell.
Tables shares_of(const FactorGraph& graph, std::span<const std::int32_t> states);

}  // namespace ergon::graphs
