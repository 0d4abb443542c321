#pragma once

#include "ergon/summary.hpp"
#include "sampling/target.hpp"

namespace ergon {

/// The defaults suit images.
struct MinimiserSettings {
  std::int64_t memory = 5;  ///< Of L-BFGS; 0 for plain gradient descent.
  std::int64_t most_steps = 0;
  double tolerance = 1e-4;   ///< It stops when ten steps gain less than this, in nats a dimension.
  double first_move = 0.01;  ///< The root mean square of the first step.
  std::function<bool(std::int64_t step, double objective)> go_on = nullptr;
};

struct Minimum {
  Tensor x;
  Tensor energy;
  std::int64_t steps = 0;
  StopReason stop_reason = StopReason::step_limit;
};

inline Tensor row_dot(const Tensor& a, const Tensor& b) { return (a * b).sum(1, /*keepdim=*/true); }

/// Descends from each row by itself, with one evaluation of all of them a step. Libraries' L-BFGS
/// would tie the rows to one line search.
Minimum minimise(const Target& target, Tensor x, const MinimiserSettings& settings);

/// The MAP of each flattened image under white noise.
Tensor denoise(const Target& prior, const Tensor& noisy, double variance);

/// In decibels, for values from 0 to 1.
inline double psnr(const Tensor& estimate, const Tensor& clean) {
  return -10 * std::log10(scalar((estimate.clamp(0, 1) - clean).square().mean()));
}

}  // namespace ergon
