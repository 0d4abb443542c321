#pragma once

#include "graphical/exact/cholesky.hpp"
#include "graphical/exact/graphical_model.hpp"

namespace ergon::graphs {

/// Regressions that hidden continuous variables tie together. Once their hidden categorical parents
/// are fixed, those variables are jointly normal, and can be integrated out.
struct GaussianBlock {
  std::vector<const Regression*> regressions;  ///< Parents first.
  Scope hidden;                                ///< The continuous ones.
  Factor given;                                ///< The categorical ones.

  struct Solution {
    double log_marginal = 0;
    std::vector<double> row;  ///< With the hidden variables at their means.
    Cholesky precision;

    [[nodiscard]] double deviation(std::size_t place, std::size_t count) const;
  };

  /// For the `combination`-th levels of `given`.
  [[nodiscard]] Solution solve(std::span<const double> observed, std::size_t combination) const;
};

/// Every regression falls in one block.
std::vector<GaussianBlock> find_gaussian_blocks(const GraphicalModel& model,
                                                const std::vector<bool>& hidden);

}  // namespace ergon::graphs
