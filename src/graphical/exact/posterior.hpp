#pragma once

#include "graphical/exact/gaussian_block.hpp"
#include "graphical/exact/junction_tree.hpp"

namespace ergon::graphs {

/// What a model says of rows that lack one particular set of cells. It is exact if the graph of the
/// missing cells is narrow enough, and otherwise anneals with a fixed seed.
class Posterior {
 public:
  /// `model` must outlive this.
  Posterior(const GraphicalModel& model, const std::vector<bool>& hidden);
  Posterior(const Posterior&) = delete;
  Posterior& operator=(const Posterior&) = delete;
  ~Posterior() = default;

  /// What it does for a graph that is too wide.
  [[nodiscard]] static Particles anneal(const FactorGraph& graph, const Tables& tables);

  /// About how many table lookups a row takes.
  [[nodiscard]] double cost() const { return cost_; }

  /// Of the observed cells, up to log Z.
  double log_marginal(const double* row);

  // The rest give false, and write nothing, for a row that is impossible.

  /// Works out `marginals`, whose first cells are the levels of each hidden categorical variable.
  bool infer(const double* row);
  [[nodiscard]] const Tables& marginals() const { return marginals_; }

  /// Adds the gradient of `log_marginal` in the continuous cells.
  bool add_score(const double* row, double* score);

  struct Guess {
    double value = 0;  ///< The mean, or the likeliest level.
    double low = NAN;
    double high = NAN;
    double probability = NAN;  ///< Of that level.
  };

  /// Writes the hidden variables' guesses. Their intervals hold `level` of the probability.
  bool guess(const double* row, double level, Guess* guesses);

  /// Fills row-major `rows` with completions.
  bool draw(const double* row, std::span<double> rows, std::uint64_t seed);

 private:
  /// Where one of the model's factors goes, once its observed variables are fixed.
  struct Slice {
    const Factor* source = nullptr;
    std::size_t offset = 0;
    Projection cells;
  };

  void observe(const double* row);

  [[nodiscard]] const Factor& factor_of(const GaussianBlock& block) const;
  void guess_continuous(const GaussianBlock& block, double level, Guess* guesses) const;
  void draw_continuous(const GaussianBlock& block, std::span<double> rows, Random& random) const;

  const GraphicalModel* model_;
  std::vector<GaussianBlock> blocks_;
  Scope categorical_;  // The hidden variables that `graph_` has, in its order.
  FactorGraph graph_;  // Its first added factor is a constant, and the blocks' follow.
  std::vector<Slice> slices_;
  std::optional<JunctionTree> tree_;
  double cost_ = 0;

  std::vector<double> row_;  // With zeros for the hidden cells.
  Tables tables_;
  Tables marginals_;
};

}  // namespace ergon::graphs
