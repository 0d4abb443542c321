#pragma once

#include "density/gaussian_mixture.hpp"

namespace ergon {

/// What is believed about levels before a component has seen its rows. They are smoothed towards
/// those of all rows. But where two common levels never occur together, that is more likely a rule
/// than chance, and they are said to exclude each other.
class LevelPrior {
 public:
  LevelPrior(const Tensor& rows, Layout layout);

  /// `[components, indicators]`, from their `counts` and each component's `[components, 1]` rows.
  [[nodiscard]] Tensor chances(const Tensor& counts, const Tensor& rows) const;

  /// The exclusions that `mixture` has learnt so well that all together hold almost none of its
  /// mass, as `[indicators + 1, 2 · pairs]`. A row has a level if its indicators times that column
  /// come to the column's last entry.
  [[nodiscard]] Tensor learnt_exclusions(const MixtureParameters& mixture) const;

 private:
  /// With each variable's first level after the indicators.
  [[nodiscard]] Tensor with_first_levels(const Tensor& counts, const Tensor& rows) const;

  Layout layout_;
  Tensor owners_;
  Tensor exclusions_ = at::empty({2, 0}, at::kLong);  // Each pair, in both orders.
};

}  // namespace ergon
