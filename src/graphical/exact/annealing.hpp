#pragma once

#include "graphical/exact/gibbs.hpp"
#include "inference/log_weights.hpp"

namespace ergon::graphs {

/// Weighted states of a graph's variables.
struct Particles {
  std::vector<std::int32_t> states;  ///< Row-major.
  std::vector<double> log_weights;   ///< The mean weight estimates Z.

  [[nodiscard]] std::vector<double> shares() const;
};

/// Annealed importance sampling between independent variables and a field, for graphs that are too
/// wide for a junction tree.
class Annealing {
 public:
  /// `start` has the independent variables' probabilities, by unary cell. All must outlive this.
  Annealing(const FactorGraph& graph, std::span<const double> tables,
            std::span<const double> start);

  [[nodiscard]] Particles forward(std::size_t chains, std::size_t temperatures,
                                  std::uint64_t seed) const;

  /// From draws of the field back to the start. Its log Z errs high where `forward`'s errs low.
  [[nodiscard]] Estimate backward(std::vector<std::int32_t> states, std::size_t temperatures,
                                  std::uint64_t seed) const;

  /// Picks `count` particles by weight, and moves each on by Gibbs sweeps.
  [[nodiscard]] std::vector<std::int32_t> draw(const Particles& particles, std::size_t count,
                                               std::uint64_t seed) const;

  /// How many sweeps `draw` makes.
  static constexpr int kSweeps = 40;

 private:
  void carry(Particles& particles, std::size_t temperatures, bool back, std::uint64_t seed) const;

  const FactorGraph* graph_;
  std::span<const double> tables_;
  Tables start_;  // Logarithms.
  Sweep sweep_;
};

}  // namespace ergon::graphs
