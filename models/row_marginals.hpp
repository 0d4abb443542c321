#pragma once

#include "models/conditional.hpp"

namespace ergon {

/// Each coordinate's and each group's own distribution, for each of some contexts. A coordinate's
/// is given that it exists. All of it can be traced.
class RowMarginals {
 public:
  static constexpr std::int64_t kHalvings = 36;
  static constexpr double kReach = 8;  ///< In a component's deviations: where the halving starts.

  /// `energy` must outlive this. Of rows that lack their log Z, these are the base's.
  RowMarginals(const ConditionalEnergy& energy, ConditionalEnergy::Given rows);

  /// `[N, L]`, if there are slots.
  [[nodiscard]] Tensor chances() const;

  /// Both `[N, nodes, D]`: a mean is a sum over the coordinates at these nodes, by these masses.
  [[nodiscard]] Tensor nodes() const;
  [[nodiscard]] Tensor masses() const;
  /// `[N, D]`: that sum of what `cells_at` gives for the nodes. `maps` say the same to the kernel.
  [[nodiscard]] Tensor mean_cells(const std::function<Tensor(const Tensor&)>& cells_at,
                                  std::span<const kernel::CellMap> maps) const;

  /// Each is the other's inverse, on `[N, Q, D]`.
  [[nodiscard]] Tensor shares_below(const Tensor& coordinates) const;
  [[nodiscard]] Tensor quantiles(const Tensor& shares) const;

 private:
  [[nodiscard]] bool is_tilted() const { return rows_.log_z.defined(); }
  [[nodiscard]] Tensor shares_in_base(const Tensor& coordinates) const;
  /// `[N, Q]` of `[N, Q, 1]`.
  [[nodiscard]] static Tensor cells_of(const Tensor& ranks);
  /// With f and one coordinate: the base's ranks that have these `[N, Q, 1]` shares below them.
  [[nodiscard]] Tensor ranks_at(const Tensor& shares) const;
  /// `[N, K, strata, D]`: what f multiplies each stratum's probability by.
  [[nodiscard]] Tensor stratum_importance_weights() const;

  const ConditionalEnergy* energy_;
  ConditionalEnergy::Given rows_;
  RowMixtures base_;                   // With no slopes.
  Tensor weights_;                     // `[N, K, D]`
  std::optional<LineMixtures> lines_;  // Of those two, if they suit the kernel.
  Tensor stratum_importance_weights_;
  // With f: the probability before each cell, `[N, kCells + 1]`; or before each stratum of each
  // component, `[N, strata + 1, K, D]`.
  Tensor cumulative_;
};

}  // namespace ergon
