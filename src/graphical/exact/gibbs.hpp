#pragma once

#include <array>
#include <functional>

#include "core/random.hpp"
#include "graphical/exact/factor_graph.hpp"

namespace ergon::graphs {

/// Chains move in blocks, one to a vector lane.
inline constexpr std::size_t kLanes = 64;

template <class Value>
using Lanes = std::array<Value, kLanes>;

struct ChainBlock {
  std::vector<Lanes<std::int32_t>> states;  ///< For each variable.
  std::size_t first = 0;                    ///< The first lane's place among all chains.
  std::size_t count = 0;                    ///< The other lanes are padding.
  Random random;
};

/// Lends `work` the row-major `states` block by block, on all threads. A block's random stream
/// depends on the seed and its place alone.
void for_blocks(std::span<std::int32_t> states, std::size_t variables, std::uint64_t seed,
                const std::function<void(ChainBlock&)>& work);

/// Each chain's sum of the tables, with impossible cells as in a sweep.
Lanes<double> scores(const FactorGraph& graph, std::span<const double> tables,
                     const ChainBlock& block);

/// Redraws the variables one after another.
class Sweep {
 public:
  /// The variable is drawn in proportion to the product of these factors.
  struct Step {
    std::size_t variable = 0;
    std::vector<std::size_t> factors = {};
  };

  /// Each variable given all of the others. `graph` must outlive the result, here and below.
  static Sweep gibbs(const FactorGraph& graph);

  /// For a network, whose added factors each end with their child: one sweep is an exact draw.
  static Sweep ancestral(const FactorGraph& graph);

  /// On `power` times the tables, plus each chain's own `fields` for the unary cells, if any.
  void run(std::span<const double> tables, ChainBlock& block,
           std::span<const Lanes<float>> fields = {}, float power = 1) const;

  /// Each chain's Σ log p(variable | the others), for a Gibbs sweep.
  [[nodiscard]] Lanes<double> pseudo_likelihoods(std::span<const double> tables,
                                                 const ChainBlock& block,
                                                 std::span<const Lanes<float>> fields = {}) const;

  [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }

 private:
  Sweep(const FactorGraph& graph, std::vector<Step> steps)
      : graph_(&graph), steps_(std::move(steps)) {}

  /// Writes each level's logits less the largest.
  void find_logits(const Step& step, std::span<const double> tables, const ChainBlock& block,
                   std::span<const Lanes<float>> fields, float power,
                   std::vector<Lanes<float>>& logits) const;

  const FactorGraph* graph_;
  std::vector<Step> steps_;
};

}  // namespace ergon::graphs
