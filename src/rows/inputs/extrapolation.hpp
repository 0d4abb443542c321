#pragma once

#include "columns/input_map.hpp"
#include "rows/inputs/target_map.hpp"

namespace ergon {

/// What a predictor does past its data. The network sees each number held to its range of training.
/// This carries on any straight line from there, and widens the base: with the distance in each
/// input, and by the drift that was measured on rows which were held out in the same way.
struct Extrapolation final : torch::nn::Module {
  /// What a row may have that the validation rows at random did not.
  enum Novelty : std::uint8_t { kAlways, kLater, kNewGroup, kNovelties };

  /// Loading, or `fit_extrapolation`, replaces its buffers.
  Extrapolation();

  // These can be traced.

  /// The rows as the network is to see them: later ones lack the `forgotten` cells.
  [[nodiscard]] Tensor seen(const Tensor& x) const;
  void apply(RowMixtures& base, const Tensor& x, const InputMap& inputs,
             const TargetMap& targets) const;

  // An edge is the low end of each of P parts, and then the high end of each.
  Tensor parts;
  Tensor edges;    ///< `[2 P]`
  Tensor spreads;  ///< `[2 P]`: the deviation that each coordinate gains, for a unit past it.
  Tensor slopes;   ///< `[2 P, D]`, of the targets' values, for a unit past it with no warp.
  Tensor doubts;   ///< Likewise, the deviation about that line.
  Tensor follows;  ///< `[2 P]`: how much of that line and its doubt counts.

  Tensor clock;  ///< The columns whose weighted sum is a row's time; none without one.
  Tensor weights;
  Tensor horizon;    ///< The last time of training, and how far past it the drift was measured.
  Tensor forgotten;  ///< `[columns]`: 1 for those that mislead past that time.
  Tensor group;      ///< The part that has a row's group, if any has.

  /// `[kNovelties, D + 1]`: the variance that each adds to each coordinate, and how fast it draws
  /// each slot's chance towards its share of all rows.
  Tensor drift;
  Tensor shares;  ///< `[L]`

 private:
  /// `[N, 1]`: how far past training, in the `horizon`'s units. It needs a clock.
  [[nodiscard]] Tensor lateness(const Tensor& x) const;
  /// `[N, kNovelties]`
  [[nodiscard]] Tensor novelties(const Tensor& x, const Tensor& values) const;
};

}  // namespace ergon
