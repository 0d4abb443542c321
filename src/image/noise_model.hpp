#pragma once

#include "image/model.hpp"
#include "models/noise_energy.hpp"
#include "sampling/noise_ladder.hpp"

namespace ergon {

/// An energy of images at every level of noise. It draws by annealing, and finds an image strange
/// by how well it takes noise off it.
struct NoiseModel final : ImageModel {
  /// Gives ∇E. The library and the exports each have their own way to it.
  using Gradient = std::function<Tensor(const NoisyImages&)>;

  NoiseModel(std::string potential_name, const ImageShape& sizes,
             std::shared_ptr<NoiseEnergy> noise_energy);

  static std::shared_ptr<NoiseModel> rebuild(const Archive& stored);

  void require_shape(const ImageShape& other) const override;
  /// At the lowest noise.
  [[nodiscard]] std::unique_ptr<Target> target(const ImageShape& other) const override;
  [[nodiscard]] ImageShape drawn_shape() const override { return shape; }
  [[nodiscard]] Tensor sample(std::int64_t count, std::int64_t label,
                              std::uint64_t seed) const override;
  [[nodiscard]] std::optional<Strangeness> strangeness(const Tensor& images) const override;

  /// With no history, in blocks, and on whichever device the energy is.
  [[nodiscard]] Evaluation evaluate(const NoisyImages& images) const;
  [[nodiscard]] Tensor clean_mean(const NoisyImages& images) const {
    return images.clean_mean(evaluate(images).gradient);
  }
  [[nodiscard]] Gradient own_gradient() const;
  /// Images of any class, all at one noise.
  [[nodiscard]] static NoisyImages at_noise(const Tensor& x, double noise);

  // These can be traced.
  /// The class in whose share each of `[N]` uniforms falls.
  [[nodiscard]] Tensor label_at(const Tensor& uniforms) const;
  /// Down the ladder, from noise to images. `normals(i)` are `[N, C · H · W]`, for i from 0 to the
  /// ladder's size.
  [[nodiscard]] Tensor anneal(const Gradient& gradient, const Tensor& classes,
                              const std::function<Tensor(const Tensor&)>& normals) const;
  /// `[N, levels, H, W]`: the squared errors of taking each of the `patterns` off clean images.
  [[nodiscard]] Tensor errors(const Gradient& gradient, const Tensor& images) const;
  /// `[N, 1, H, W]`: those of the faintest patterns, where 1 is usual.
  [[nodiscard]] Tensor maps(const Tensor& squares) const;
  /// `[N, levels + 1]` logarithms: of each mean absolute error, and of the map's peak.
  [[nodiscard]] Tensor statistics(const Tensor& squares) const;
  /// `[N]`: their squared Mahalanobis distance from those of normal images.
  [[nodiscard]] Tensor distances(const Tensor& squares) const;

  /// Fits those to some training images, and ranks the held-out ones.
  void calibrate(std::span<const Tensor> training, std::span<const Tensor> held_out,
                 Generator& generator);

  [[nodiscard]] nlohmann::json own_description() const override;
  [[nodiscard]] NamedTensors tensors() const override;
  void trace(traced::Tracer& tracer) const override;
  [[nodiscard]] std::string script() const override;

  ImageShape shape;  ///< Of its images, or of its crops if it takes any size.
  std::shared_ptr<NoiseEnergy> energy;
  double least_noise;
  double most_noise;
  NoiseLadder ladder;
  Tensor label_shares = at::zeros({0});

  Tensor patterns = at::zeros({0});       ///< `[levels, C, H, W]` of white noise.
  Tensor usual_squares = at::zeros({0});  ///< At each level.
  Tensor usual_errors = at::zeros({0});
  Tensor error_whitening = at::zeros({0});
  Tensor held_out_distances = at::zeros({0});  ///< Sorted.
};

}  // namespace ergon
