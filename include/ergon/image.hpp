#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <memory>
#include <span>

#include "ergon/options.hpp"

namespace ergon {

class Potential;
struct ImageModel;

/// An energy over images: of any size, or for "multiscale" of those it was trained on. It is
/// immutable, cheap to copy, and safe to use from several threads.
///
/// `x` is `[N, C, H, W]`, with values from 0 to 1. Results are computed in float32, and have the
/// type and device of `x`. A grey prior takes each channel of a colour image by itself.
class ImagePrior {
 public:
  /// Reads a model file and verifies its checksum.
  [[nodiscard]] static ImagePrior load(const std::filesystem::path& path);

  /// "tv" or "tikhonov", which need no training.
  [[nodiscard]] static ImagePrior fixed(std::string_view name);

  /// Writes a TorchScript file. An existing file is replaced whole or not at all.
  void save(const std::filesystem::path& path) const;

  /// `[N]` energies: −log p(x) up to a constant that depends on the size.
  [[nodiscard]] at::Tensor energy(const at::Tensor& x) const;

  /// The gradient of log p(x), shaped like `x`.
  [[nodiscard]] at::Tensor score(const at::Tensor& x) const;

  /// `[N]` shares of held-out images with at least as much energy a pixel, counting `x` as one.
  /// Under an energy with noise levels, it is the share that are at least as strange. This and
  /// `anomaly` throw for a `fixed` prior, which has no held-out images.
  [[nodiscard]] at::Tensor p_value(const at::Tensor& x) const;

  /// `[N]`: −log10 of the share of normal images that are as strange, whether too plain or too
  /// busy.
  [[nodiscard]] at::Tensor anomaly(const at::Tensor& x) const;

  /// `[N, 1, H, W]`: where each image is strange, with 1 for a usual pixel's error. Throws unless
  /// the energy has noise levels.
  [[nodiscard]] at::Tensor anomaly_map(const at::Tensor& x) const;

  /// `[count, C, H, W]` draws, of the size of the training images or crops; with a `label`, of that
  /// class.
  [[nodiscard]] at::Tensor sample(std::int64_t count, std::uint64_t seed = 0,
                                  const std::optional<std::string>& label = std::nullopt) const;

  [[nodiscard]] const std::vector<std::string>& labels() const;  ///< The classes that it knows.
  [[nodiscard]] std::int64_t channels() const;                   ///< 1 or 3.
  [[nodiscard]] const Summary& summary() const;

  /// The architecture, fitted weights, settings and summary, as the JSON that the model file holds.
  [[nodiscard]] std::string describe() const;

  // For Ergon's own use.
  explicit ImagePrior(std::shared_ptr<const ImageModel> stored) : stored_(std::move(stored)) {}
  [[nodiscard]] const ImageModel& stored() const { return *stored_; }

 private:
  std::shared_ptr<const ImageModel> stored_;
};

/// Trains on `[C, H, W]` images, which may differ in size but not in channels. Small ones of one
/// size and kind are modelled whole, and others by their crops.
[[nodiscard]] ImagePrior train_on_images(std::span<const at::Tensor> images,
                                         const TrainOptions& options = {});

/// The same with a potential of your own, whose `forward` takes `[N, C, H, W]`, or whose `energy`
/// takes those and `[N]` noise levels. The prior takes it over and freezes it.
[[nodiscard]] ImagePrior train_on_images(std::span<const at::Tensor> images,
                                         std::shared_ptr<Potential> potential,
                                         const TrainOptions& options = {});

}  // namespace ergon
