#pragma once

#include <numbers>

#include "tests/support/columns.hpp"

namespace ergon::test {

inline constexpr double kMemory = 0.7;

/// The time, and three numbers that each keep `kMemory` of themselves. Their noises are standard,
/// and the first two's have a correlation of 0.6.
inline Tensor steady_log(std::int64_t count, std::uint64_t seed) {
  auto x = normals(4 * count, seed).view({count, 4});
  x.select(1, 2).copy_(0.6 * x.select(1, 1) + 0.8 * x.select(1, 2));
  const auto cells = values_of(x);
  for (std::size_t i = 4; i < cells.size(); ++i) cells[i] += kMemory * cells[i - 4];
  x.select(1, 0).copy_(at::arange(count));
  return x;
}

/// The time, and two numbers whose next values are curved functions of their last. Every
/// `jolt_every` rows, the first gets a push that stays within its usual range.
inline Tensor curved_log(std::int64_t count, std::uint64_t seed, std::int64_t jolt_every = 0) {
  auto x = 0.2 * normals(3 * count, seed).view({count, 3});
  for (std::int64_t t = 1; t < count; ++t) {
    const auto row = values_of(x).subspan(3 * (t - 1));
    row[4] += 2.2 * std::sin(1.7 * row[1]) + 0.3 * row[2];
    row[5] += 0.6 * row[2] + 0.8 * std::cos(2 * row[1]);
    if (jolt_every > 0 && t % jolt_every == 0) row[4] -= std::copysign(1.5, row[4]);
  }
  x.select(1, 0).copy_(at::arange(count));
  return x;
}

/// A copy with `amount` added to some rows of a column.
inline Tensor shifted(const Tensor& x, std::int64_t column, std::int64_t first, std::int64_t count,
                      double amount) {
  auto copy = x.clone();
  copy.narrow(0, first, count).select(1, column) += amount;
  return copy;
}

inline Model linear_model(const Tensor& rows, TrainOptions options = {}) {
  options.time = "x1";
  options.potential = "gaussian";
  return train(rows, options).model;
}

}  // namespace ergon::test
