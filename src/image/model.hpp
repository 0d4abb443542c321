#pragma once

#include "archive/stored_model.hpp"
#include "image/target.hpp"

namespace torch::jit {
struct Module;
}  // namespace torch::jit

namespace ergon {

/// How strange some images are.
struct Strangeness {
  Tensor p_values;
  Tensor anomalies;
  Tensor maps = {};  ///< `[N, 1, H, W]`, if the model gives them.
};

/// An energy over images, with noise levels or plain. It computes in float32.
struct ImageModel : StoredModel {
  ImageModel(std::string potential_name, std::int64_t channel_count,
             std::shared_ptr<Potential> energy);

  static std::shared_ptr<ImageModel> rebuild(const Archive& stored);

  void freeze() const;

  /// Throws if the model cannot take images of that shape.
  virtual void require_shape(const ImageShape& shape) const;
  /// Over flattened clean images of that shape. It throws likewise.
  [[nodiscard]] virtual std::unique_ptr<Target> target(const ImageShape& shape) const = 0;

  [[nodiscard]] virtual ImageShape drawn_shape() const = 0;
  /// How many draws of one call differ by more than a few steps of a chain.
  [[nodiscard]] virtual std::int64_t distinct_draws() const { return INT64_MAX; }
  /// `label` counts from 1, and is 0 for any class. The draws are on the CPU.
  [[nodiscard]] virtual Tensor sample(std::int64_t count, std::int64_t label,
                                      std::uint64_t seed) const = 0;

  /// Nothing, for a model that had no held-out images.
  [[nodiscard]] virtual std::optional<Strangeness> strangeness(const Tensor& images) const = 0;

  bool move_to(at::Device device) override;

  std::string name;
  std::int64_t channels;
  std::shared_ptr<Potential> potential;
  std::vector<std::string> labels;

 protected:
  /// Adds `energy` and `score` for a header or ONNX, at the size that the tracer has. Gives their
  /// input.
  Tensor trace_at_one_size(traced::Tracer& tracer,
                           const std::function<Tensor(const Tensor&)>& energy) const;

  /// With the traced methods, and `energy`, `forward` and `score` for any size. `example` is an
  /// input of the potential. `rest` defines `_context(planes)`, which makes one, and any other
  /// methods.
  [[nodiscard]] torch::jit::Module script_with(const Tensor& example,
                                               const std::string& rest) const;
  /// Adds what that needs of the tracer. The energy is the potential's times `scale`.
  static void trace_for_any_size(traced::Tracer& tracer, double scale);
};

inline bool has_noise_levels(const Archive& stored) {
  return stored.description.at("architecture").contains("height");
}

/// Throws unless `image` is `[C, H, W]`, finite, and plausibly on the scale of 0 to 1.
void require_image(const Tensor& image, std::string_view name);

inline ImageShape shape_of(const Tensor& images) {
  return {images.size(-3), images.size(-2), images.size(-1)};
}

}  // namespace ergon
