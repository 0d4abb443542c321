#include "models/noise_energy.hpp"

#include <torch/csrc/autograd/autograd.h>

#include "archive/script_potential.hpp"
#include "training/own_potential.hpp"

namespace ergon {
namespace {

constexpr double kFirstPull =
    0.02;  // Of a user's network at its starting weights, in units of the noise.
/// At PyTorch's usual starting weights, a smaller input leaves a network's units all but linear.
constexpr double kInputGain = 8;

class OwnNetwork final : public NoiseEnergy, public Wrapper {
 public:
  OwnNetwork(std::shared_ptr<ImageGaussian> base, std::shared_ptr<Potential> network,
             const Tensor& probe)
      : NoiseEnergy(std::move(base)) {
    own = register_module("own", std::move(network));
    takes_noise = takes_context(*own, probe);
    const auto noise = gaussian().spread.expand({probe.size(0)});
    const NoisyImages images{.x = probe, .noise = noise, .labels = 0 * noise};
    check_potential([&](const Tensor& x) { return own_energy(x, noise.slice(0, 0, x.size(0))); },
                    probe);
    // Networks start at any scale, and one that averages over its pixels would take long to grow.
    const auto pull =
        NoiseEnergy::evaluate(images).gradient - gaussian().evaluate(probe, noise).gradient;
    if (const double size = scalar(pull.square().mean().sqrt() * noise[0]); size > 0)
      gain_.fill_(std::min(kFirstPull / size, 1e5));
  }

  [[nodiscard]] Tensor before(const Tensor& packed) const override {
    const auto images = NoisyImages::unpack(packed);
    const auto& centre = gaussian().centre;
    return centre + (images.x - centre) *
                        for_each_image(kInputGain * gaussian().spread * input_scale(images.noise));
  }

  [[nodiscard]] Tensor after(const Tensor& packed, const Tensor& energy) const override {
    const auto images = NoisyImages::unpack(packed);
    return gaussian().evaluate(images.x, images.noise).energy +
           gain_ * output_scale(images.noise) * energy;
  }

  Tensor forward(const Tensor& packed) override {
    return after(packed, own_energy(before(packed), NoisyImages::unpack(packed).noise));
  }

 private:
  Tensor own_energy(const Tensor& x, const Tensor& noise) {
    return takes_noise ? own->energy(x, noise.contiguous()) : own->forward(x);
  }

  Tensor gain_ = register_buffer("gain", at::ones({}));
};

struct WholeEnergy final : NoiseEnergy {
  WholeEnergy(std::shared_ptr<ImageGaussian> base, std::shared_ptr<Potential> energy)
      : NoiseEnergy(std::move(base)), whole(std::move(energy)) {}

  Tensor forward(const Tensor& packed) override { return whole->forward(packed); }

  std::shared_ptr<Potential> whole;
};

}  // namespace

Tensor NoisyImages::packed() const {
  const auto plane = [&](const Tensor& values) {
    return for_each_image(values.type_as(x)).expand_as(x.slice(1, 0, 1));
  };
  return at::cat({x, plane(noise), plane(labels)}, 1);
}

NoisyImages NoisyImages::unpack(const Tensor& packed) {
  const auto corners = packed.select(3, 0).select(2, 0).detach();
  return {
      .x = packed.slice(1, 0, -2), .noise = corners.select(1, -2), .labels = corners.select(1, -1)};
}

Evaluation NoiseEnergy::evaluate(const NoisyImages& images) {
  const bool is_trained = at::GradMode::is_enabled();
  const AutogradScope autograd;
  const NoisyImages point{.x = images.x.detach().clone().requires_grad_(),
                          .noise = images.noise,
                          .labels = images.labels};
  const auto energies = forward(point.packed());
  const auto gradient =
      torch::autograd::grad({energies.sum()}, {point.x}, {}, /*retain_graph=*/is_trained)[0];
  return {.energy = is_trained ? energies : energies.detach(), .gradient = gradient};
}

Tensor NoiseEnergy::denoised(const NoisyImages& images, const Tensor& gradient) const {
  const auto range = gaussian_->range.type_as(gradient);
  return images.clean_mean(gradient).maximum(range[0]).minimum(range[1]);
}

std::shared_ptr<NoiseEnergy> with_noise_levels(std::shared_ptr<ImageGaussian> gaussian,
                                               std::shared_ptr<Potential> own,
                                               const Tensor& probe) {
  return std::make_shared<OwnNetwork>(std::move(gaussian), std::move(own), probe);
}

std::shared_ptr<NoiseEnergy> as_noise_energy(std::shared_ptr<ImageGaussian> gaussian,
                                             std::shared_ptr<Potential> whole) {
  return std::make_shared<WholeEnergy>(std::move(gaussian), std::move(whole));
}

}  // namespace ergon
