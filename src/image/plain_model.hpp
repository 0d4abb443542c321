#pragma once

#include "image/model.hpp"
#include "sampling/sampler.hpp"

namespace ergon {

/// The weight of the energy at which the MAP denoises best.
struct MapWeight {
  double noise = 0;
  double weight = 1;
};

/// An energy of clean images, of any size. It draws by chains from a stored pool.
struct PlainModel final : ImageModel {
  static constexpr std::int64_t kPathSteps = 16;   ///< In each of a sampler's transitions.
  static constexpr std::int64_t kTransitions = 4;  ///< From a state of the pool to a draw.
  static constexpr double kSamplerScale = 0.02;
  static constexpr double kPixelSpread = 0.25;  ///< Of the Gaussian that tempering starts from.

  using ImageModel::ImageModel;

  static std::shared_ptr<PlainModel> rebuild(const Archive& stored);

  [[nodiscard]] std::unique_ptr<Target> target(const ImageShape& shape) const override;
  [[nodiscard]] ImageShape drawn_shape() const override { return shape_of(pool); }
  [[nodiscard]] std::int64_t distinct_draws() const override { return pool.size(0); }
  [[nodiscard]] Tensor sample(std::int64_t count, std::int64_t label,
                              std::uint64_t seed) const override;
  [[nodiscard]] std::optional<Strangeness> strangeness(const Tensor& images) const override;

  /// Each image's energy over its number of values.
  [[nodiscard]] Tensor energy_a_value(const Tensor& images) const;

  [[nodiscard]] Tensor anomaly_of(const Tensor& energies) const;  ///< Given those.

  /// Interpolated between the fitted levels, and held beyond them.
  [[nodiscard]] double map_weight(double noise) const;

  [[nodiscard]] std::unique_ptr<Sampler> make_sampler_for_draws() const;

  [[nodiscard]] nlohmann::json own_description() const override;
  [[nodiscard]] NamedTensors tensors() const override;
  void trace(traced::Tracer& tracer) const override;
  [[nodiscard]] std::string script() const override;

  double scale = 1;     ///< The energy is the potential's times this.
  double coverage = 0;  ///< Of 90% intervals on held-out crops, if the scale was fitted to it.
  std::vector<MapWeight> map_weights;  ///< By rising noise.
  Tensor held_out_energies;            ///< For each value, sorted.
  Tensor pool;                         ///< `[n, C, H, W]` states of chains.
  double step_size = 0.2 * kSamplerScale;
};

/// As `make_sampler`, but tempering moves its chains as the default for images does.
std::unique_ptr<Sampler> make_image_sampler(std::string_view name, const SamplerSettings& settings);

}  // namespace ergon
