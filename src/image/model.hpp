#pragma once

#include "archive/stored_model.hpp"
#include "image/target.hpp"
#include "sampling/sampler.hpp"

namespace ergon {

/// The weight of the energy at which the MAP denoises best.
struct MapWeight {
  double noise = 0;
  double weight = 1;
};

/// The parts of a prior over images. It computes in float32.
struct ImageModel final : StoredModel {
  static constexpr std::int64_t kPathSteps = 16;   ///< In each of a sampler's transitions.
  static constexpr std::int64_t kTransitions = 4;  ///< From a state of the pool to a draw.
  static constexpr double kSamplerScale = 0.02;
  static constexpr double kPixelSpread = 0.25;  ///< Of the Gaussian that tempering starts from.

  ImageModel(std::string potential_name, std::int64_t channel_count,
             std::shared_ptr<Potential> energy);

  static std::shared_ptr<ImageModel> rebuild(const Archive& stored);

  void freeze() const;

  /// Over flattened images of that shape. Throws if the model cannot take their channels.
  [[nodiscard]] std::unique_ptr<Target> target(const ImageShape& shape) const;

  /// Each image's energy over its number of values.
  [[nodiscard]] Tensor energy_a_value(const Tensor& images) const;

  /// Interpolated between the fitted levels, and held beyond them.
  [[nodiscard]] double map_weight(double noise) const;

  [[nodiscard]] std::unique_ptr<Sampler> make_sampler_for_draws() const;

  [[nodiscard]] nlohmann::json own_description() const override;
  [[nodiscard]] NamedTensors tensors() const override;
  void trace(traced::Tracer& tracer) const override;
  [[nodiscard]] std::string script() const override;
  bool move_to(at::Device device) override;

  std::string name;
  std::int64_t channels;
  std::shared_ptr<Potential> potential;
  double scale = 1;     ///< The energy is the potential's times this.
  double coverage = 0;  ///< Of 90% intervals on held-out crops, if the scale was fitted to it.
  std::vector<MapWeight> map_weights;  ///< By rising noise.
  Tensor held_out_energies;            ///< For each value, sorted.
  Tensor pool;                         ///< `[n, C, H, W]` states of chains.
  double step_size = 0.2 * kSamplerScale;
};

/// As `make_sampler`, but tempering moves its chains as the default for images does.
std::unique_ptr<Sampler> make_image_sampler(std::string_view name, const SamplerSettings& settings);

/// Throws unless `image` is `[C, H, W]`, finite, and plausibly on the scale of 0 to 1.
void require_image(const Tensor& image, std::string_view name);

inline ImageShape shape_of(const Tensor& images) {
  return {images.size(-3), images.size(-2), images.size(-1)};
}

}  // namespace ergon
