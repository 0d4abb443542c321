#include "kernels/mixture_head.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace ergon::kernel {
namespace {

/// Turns logits into chances, and gives the log of what it divided by.
float normalise(std::span<float> values) {
  const float highest = std::ranges::max(values);
  float total = 0;
  for (float& value : values) total += value = std::exp(value - highest);
  for (float& value : values) value /= total;
  return highest + std::log(total);
}

/// Gives the component's log-density, up to a constant, and writes the slopes of its negative.
float component_slopes(const MixtureHead& shape, const float* shared, const float* own,
                       const float* point, float* slopes) {
  const std::size_t count = shape.outputs;
  float total = 0;
  for (std::size_t i = 0; i < count; ++i) {
    slopes[i] = slopes[count + i] = 0;
    if (std::isnan(point[i])) continue;
    const float squashed = 1 - 2 / (1 + std::exp(2 * own[count + i] / shape.scale_bound));
    const float precision = std::exp(-shape.scale_bound * squashed);
    const float standard = (point[i] - shared[i] - own[i]) * precision;
    total -= standard * standard / 2 + shape.scale_bound * squashed;
    slopes[i] = -standard * precision;
    slopes[count + i] = (1 - standard * standard) * (1 - squashed * squashed);
  }
  std::size_t first = 2 * count;
  for (const std::size_t size : shape.groups) {
    const float* slots = point + first - count;
    const std::span chances(slopes + first, size);
    std::ranges::fill(chances, 0);
    if (!std::isnan(slots[0])) {
      std::copy_n(own + first, size, chances.begin());
      total += std::inner_product(slots, slots + size, own + first, 0.0F) - normalise(chances);
      for (std::size_t l = 0; l < size; ++l) chances[l] -= slots[l];
    }
    first += size;
  }
  return total;
}

}  // namespace

void head_slopes(const MixtureHead& shape, std::span<const float> heads,
                 std::span<const float> points, std::span<float> slopes) {
  const std::size_t count = shape.outputs;
  const std::size_t width = count + std::reduce(shape.groups.begin(), shape.groups.end());
  const std::size_t each = 1 + count + width;
  const std::size_t size = count + shape.components * each;
  std::vector<float> weights(shape.components);
  std::vector<float> shares(shape.components);
  for (std::size_t row = 0; row < points.size() / width; ++row) {
    const float* head = &heads[row * size];
    float* const out = &slopes[row * size];
    for (std::size_t k = 0, at = count; k < shape.components; ++k, at += each) {
      weights[k] = head[at];
      shares[k] = head[at] +
                  component_slopes(shape, head, head + at + 1, &points[row * width], out + at + 1);
    }
    normalise(weights);
    normalise(shares);
    std::fill_n(out, count, 0);
    for (std::size_t k = 0, at = count; k < shape.components; ++k, at += each) {
      // A tiny share would make every later product subnormal, and slow.
      const float share = shares[k] < 1e-12F ? 0 : shares[k];
      out[at] = weights[k] - share;
      for (std::size_t i = 1; i < each; ++i) out[at + i] *= share;
      for (std::size_t i = 0; i < count; ++i) out[i] += out[at + 1 + i];
    }
  }
}

}  // namespace ergon::kernel
