#pragma once

#include "core/tensor.hpp"

namespace ergon {

/// What a predictor expects of each row's T targets.
struct Forecast {
  Tensor estimates;      ///< `[N, T]`: a mean, or the likeliest level.
  Tensor quantiles;      ///< `[N, T, Q]`: valid values, or NaN for a category.
  Tensor probabilities;  ///< `[N, L]`: of each level of each category, in order.
};

/// The quantiles that end a central interval. Throws unless `level` is between 0 and 1.
Tensor interval_shares(double level);
/// Throws unless each is between 0 and 1.
Tensor checked_shares(const std::vector<double>& shares);

}  // namespace ergon
