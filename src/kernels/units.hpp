#pragma once

#include <cstddef>

// The work between the products of `multiscale`. A unit is h = SiLU(gain · z + bias), and adds
// weight · h² to its image's energy.
namespace ergon::kernel {

/// Every layer's channels are a multiple of this, so that they fill any vector.
inline constexpr std::size_t kChannelBlock = 16;

/// Gains, biases and weights, or their gradients, as `[images, 3, channels]`.
inline constexpr std::size_t kUnitSettings = 3;

/// One layer. Unless it says otherwise, each array here and below is `[images, places, channels]`.
struct Units {
  const float* sums;  ///< z
  const float* settings;
  std::size_t images;
  std::size_t places;
  std::size_t channels;
};

/// Writes h, and adds to each image's energy.
void activate(const Units& units, float* values, double* energies);

/// `slopes` has ∂E/∂h by way of the layers above, and gains this one's own term. Writes ∂E/∂z.
void pull_back(const Units& units, float* slopes, float* sum_slopes);

/// Writes how h moves when z moves by `sum_moves`.
void push_forward(const Units& units, const float* sum_moves, float* moves);

/// For the gradient of L = share · E + Ė, where Ė is how E moves with the image.
struct UnitGradient {
  const float* shares;     ///< One for each image.
  const float* slopes;     ///< From `pull_back`.
  const float* sum_moves;  ///< Null if L has no Ė.
  float* bends;            ///< With an Ė: from ∂Ė/∂h by way of the layers above, to ∂Ė/∂z.
  float* settings;         ///< Written.
};
void differentiate(const Units& units, const UnitGradient& gradient);

}  // namespace ergon::kernel
