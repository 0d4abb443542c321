#pragma once

#include "core/random.hpp"
#include "sequence/lattice/kernel.hpp"

namespace ergon::chains {

/// Inference on one sequence after another. A gradient is laid out like the weights' values, and is
/// that of the weighted −log-likelihood.
class Lattice {
 public:
  /// `weights` must outlive this, and each sequence its use.
  explicit Lattice(const Weights& weights)
      : weights_(&weights), shape_{.labels = weights.labels, .stride = weights.stride} {}

  /// Scores the states. `offsets`, if any, is `[items, labels]` and adds to them.
  void load(const SequenceView& sequence, std::span<const float> offsets = {});
  /// The same, with terms that were listed before.
  void load(const SequenceView& sequence, const Terms& terms, std::span<const float> offsets = {});

  // These need the scores, and leave them as they are.

  [[nodiscard]] double score(std::span<const std::int32_t> path);
  [[nodiscard]] std::vector<std::int32_t> best();

  /// Redraws each label given its neighbours.
  void sweep(std::span<std::int32_t> path, Random& random);

  // These use the scores up.

  /// Leaves each row as its item's marginals, and gives log Z.
  double marginalise() { return forward_backward({}); }

  /// Leaves each row as the gradient in its scores, and gives the weighted −log-likelihood.
  double add_gradient(std::span<double> gradient);

  /// The same gradient, as estimated from one draw of the labels.
  void add_contrast(std::span<const std::int32_t> drawn, std::span<double> gradient);

  [[nodiscard]] std::span<double> row(std::size_t t) {
    return std::span(rows_).subspan(t * shape_.stride, shape_.labels);
  }

 private:
  /// Calls `visit(place among the values, attribute's value)` for the transition features into `t`.
  template <class Visit>
  void each_transition(std::size_t t, const Visit& visit) const;

  const Doubles& logs_into(std::size_t t);
  const Moves& moves_into(std::size_t t);
  double forward();
  double forward_backward(std::span<double> gradient);
  void add_pairs(std::size_t t, const Moves& moves, std::span<double> gradient);
  void add_path(std::span<const std::int32_t> path, double weight, std::span<double> gradient);

  const Weights* weights_;
  kernel::Shape shape_;
  SequenceView sequence_;
  const Terms* terms_ = nullptr;
  Terms own_terms_;
  Doubles rows_;
  Doubles forward_;  // Each row sums to 1, which keeps any length in range.
  Doubles ahead_;    // What the items from each one on make of its labels.
  Doubles backward_;
  Doubles scales_;  // What each row of `forward_` was multiplied by.
  Doubles pairs_;   // Sums of transitions' marginals, before the factor of their odds.
  Moves moves_;
};

}  // namespace ergon::chains
