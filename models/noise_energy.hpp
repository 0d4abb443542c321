#pragma once

#include "models/image_gaussian.hpp"

namespace ergon {

/// Images with noise added, and their context.
struct NoisyImages {
  Tensor x;       ///< `[N, C, H, W]`
  Tensor noise;   ///< `[N]` deviations.
  Tensor labels;  ///< `[N]`, from 1; or 0 for any class.

  /// The mean of the clean images given these, by Tweedie's formula, from the energy's gradient.
  [[nodiscard]] Tensor clean_mean(const Tensor& gradient) const {
    return x - for_each_image(noise.square()) * gradient;
  }

  /// With the context as two more planes, since a traced or stored potential takes one tensor.
  [[nodiscard]] Tensor packed() const;
  static NoisyImages unpack(const Tensor& packed);
};

/// E(x | noise, label): a Gaussian's exact energy at that noise, plus a network's. `forward` takes
/// packed images.
class NoiseEnergy : public Potential {
 public:
  explicit NoiseEnergy(std::shared_ptr<ImageGaussian> gaussian)
      : gaussian_(register_module("gaussian", std::move(gaussian))) {}

  /// While autograd is on, the energy has a gradient in the parameters. A tuned path gives the
  /// other part one too.
  [[nodiscard]] virtual Evaluation evaluate(const NoisyImages& images);

  /// Their `clean_mean`, within the data's range.
  [[nodiscard]] Tensor denoised(const NoisyImages& images, const Tensor& gradient) const;

  [[nodiscard]] const ImageGaussian& gaussian() const { return *gaussian_; }

 protected:
  // With these two, a network's input and its task are of one size at every noise.
  [[nodiscard]] Tensor input_scale(const Tensor& noise) const {
    return (noise.square() + gaussian_->spread.square()).rsqrt();
  }
  [[nodiscard]] Tensor output_scale(const Tensor& noise) const { return gaussian_->spread / noise; }

 private:
  std::shared_ptr<ImageGaussian> gaussian_;
};

/// The built-in network, for images of one C, H and W, and so many classes.
std::shared_ptr<NoiseEnergy> make_multiscale(std::shared_ptr<ImageGaussian> gaussian,
                                             at::IntArrayRef shape, std::int64_t classes,
                                             Generator& generator);

/// A user's network over the Gaussian. It need not take the noise. `probe` has three images or
/// more.
std::shared_ptr<NoiseEnergy> with_noise_levels(std::shared_ptr<ImageGaussian> gaussian,
                                               std::shared_ptr<Potential> own, const Tensor& probe);

/// One of those as a model file has it, where `whole` is all of its `forward`.
std::shared_ptr<NoiseEnergy> as_noise_energy(std::shared_ptr<ImageGaussian> gaussian,
                                             std::shared_ptr<Potential> whole);

}  // namespace ergon
