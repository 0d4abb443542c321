#pragma once

#include "core/tensor.hpp"

namespace ergon {

/// How far to move a correlation matrix towards the identity, from 0 to 1: the share under which
/// each of the `standardised` rows is likeliest when it is left out (Hoffbeck and Landgrebe, 1996).
/// It is 0 where rows are plentiful.
inline double correlation_shrinkage(const Tensor& standardised) {
  constexpr std::int64_t kPlentyEach = 50;
  const auto count = standardised.size(0);
  const auto columns = standardised.size(1);
  if (columns < 2 || count > kPlentyEach * columns) return 0;
  const auto others = static_cast<double>(count - 1);
  const auto [values, vectors] = at::linalg_eigh(standardised.t().mm(standardised) / others);
  const auto squares = standardised.mm(vectors).square();
  double best = 1;
  double lowest = HUGE_VAL;
  for (const double share :
       {1.0, 0.8, 0.6, 0.4, 0.25, 0.15, 0.1, 0.05, 0.02, 1e-2, 3e-3, 1e-3, 1e-4, 1e-6, 1e-9}) {
    const auto variances = (1 - share) * values.clamp_min(0) + share;
    const auto distances = squares.mv(1 / variances);
    // Leaving a row out moves the mean away from it too.
    const auto kept = (1 - (1 - share) / (others - 1) * distances).clamp_min(1e-12);
    const double loss = scalar((distances / kept + kept.log()).mean() + variances.log().sum());
    if (loss >= lowest) continue;
    lowest = loss;
    best = share;
  }
  return best;
}

/// `matrix` with what lies off its diagonal shrunk by that share.
inline Tensor shrunk(const Tensor& matrix, double share) {
  return share == 0 ? matrix : matrix.lerp(matrix.diag().diag(), share);
}

}  // namespace ergon
