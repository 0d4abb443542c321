#pragma once

#include "core/tensor.hpp"
#include "ergon/potential.hpp"

namespace ergon {

/// Builds a potential over `[N, channels, H, W]` images, at its starting weights.
using MakeImagePotential = std::shared_ptr<Potential>(std::int64_t channels, Generator& generator);

/// A built-in potential over images, and how it trains best. The defaults suit a user's own.
struct ImagePotentialKind {
  std::string_view name;
  MakeImagePotential* make = nullptr;
  bool is_fixed = false;  ///< It has no parameters, and takes any number of channels.
  /// It models textures and not whole objects, so crops are turned and mirrored, and chains start
  /// at data.
  bool is_local = false;
  std::string_view objective = "contrastive";
  std::int64_t crop = 32;
  std::int64_t batch = 32;
  std::int64_t steps = 3000;
  double learning_rate = 1e-3;
  double dither = 0.05;  ///< Noise on the data, which keeps the density smooth enough to sample.
};

ImagePotentialKind find_image_potential(std::string_view name);
std::vector<std::string> image_potential_names();

}  // namespace ergon
