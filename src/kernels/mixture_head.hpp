#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace ergon::kernel {

/// How a network's outputs give a mixture: a shared mean, and then each component's weight, mean,
/// log-scales and logits.
struct MixtureHead {
  std::size_t outputs = 0;
  std::size_t components = 0;
  std::span<const std::int64_t> groups;  ///< Each one's number of logits.
  float scale_bound = 0;
};

/// Writes the slope of each row's −log-likelihood in each value of its head. A point is coordinates
/// and then slots, of which NaN is missing. A small head costs autograd far more in bookkeeping
/// than in sums.
void head_slopes(const MixtureHead& shape, std::span<const float> heads,
                 std::span<const float> points, std::span<float> slopes);

}  // namespace ergon::kernel
