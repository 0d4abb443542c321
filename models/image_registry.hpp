#pragma once

#include "core/catalogue.hpp"
#include "core/tensor.hpp"
#include "ergon/potential.hpp"

namespace ergon {

template <class Built>
std::shared_ptr<Potential> make_image_potential(std::int64_t channels, Generator& generator) {
  return std::make_shared<Built>(channels, generator);
}

/// A built-in potential over images, and how it trains best. The defaults suit a user's own.
struct ImagePotentialKind {
  std::string_view name;
  /// Over `[N, channels, H, W]` images, at its starting weights.
  std::shared_ptr<Potential> (*make)(std::int64_t channels, Generator&) = nullptr;
  bool is_fixed = false;  ///< It has no parameters, and takes any number of channels.
  /// It models textures and not whole objects, so crops are turned and mirrored, and chains start
  /// at data.
  bool is_local = false;
  std::string_view objective = "contrastive";
  std::int64_t crop = 32;
  std::int64_t batch = 32;
  std::int64_t steps = 3000;
  double learning_rate = 1e-3;
  /// For any objective but its own, if that differs.
  std::optional<double> other_learning_rate = std::nullopt;
  double dither = 0.05;  ///< Noise on the data, which keeps the density smooth enough to sample.
};

std::vector<ImagePotentialKind> image_potential_kinds();

inline ImagePotentialKind find_image_potential(std::string_view name) {
  return find_in(image_potential_kinds(), name, "potential for images");
}

}  // namespace ergon
