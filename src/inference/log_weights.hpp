#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "ergon/summary.hpp"

namespace ergon {

/// The log of the mean weight, with its standard error.
inline Estimate log_mean_weight(std::span<const double> log_weights) {
  const auto count = static_cast<double>(log_weights.size());
  const double top = std::ranges::max(log_weights);
  double sum = 0;
  double squares = 0;
  for (const double value : log_weights) {
    const double weight = std::exp(value - top);
    sum += weight;
    squares += weight * weight;
  }
  return {.value = top + std::log(sum / count),
          .error = std::sqrt(std::max(count * squares / (sum * sum) - 1, 0.0) / (count - 1))};
}

}  // namespace ergon
