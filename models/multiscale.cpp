#include "models/noise_energy.hpp"
#include "models/unit_layers.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kWidth = 64;
constexpr std::int64_t kDenseWidth = 256;
constexpr std::int64_t kLastSide = 4;  // Of the map that the dense layers take.
constexpr std::int64_t kWaves = 8;     // Of the noise's logarithm.
constexpr double kLabelGain = 4;

/// Convolutions that halve the image down to two dense layers, with every unit a term of the
/// energy. So its gradient has the paths of a U-Net. A small network of the noise and the label
/// gives each channel's gain, bias and weight.
class Multiscale final : public NoiseEnergy {
 public:
  Multiscale(std::shared_ptr<ImageGaussian> base, at::IntArrayRef shape, std::int64_t classes,
             Generator& generator)
      : NoiseEnergy(std::move(base)), shape_(shape.vec()) {
    auto channels = 4 * shape[0];
    std::array sides{(shape[1] + 1) / 2, (shape[2] + 1) / 2};
    const auto add = [&](std::int64_t outputs, std::int64_t stride, std::int64_t padding) {
      const auto window = padding > 0 ? std::array<std::int64_t, 2>{3, 3} : sides;
      const auto kernel = at::randn({outputs, window[0], window[1], channels}, generator);
      layers_.push_back({.kernel = register_parameter(
                             fmt::format("kernel{}", layers_.size()),
                             kernel * std::sqrt(2 / static_cast<double>(kernel.stride(0)))),
                         .stride = stride,
                         .padding = padding});
      widths_.push_back(3 * outputs);
      channels = outputs;
      for (auto& side : sides) side = padding > 0 ? (side + stride - 1) / stride : 1;
    };
    add(shape[0] == 1 ? 3 * kWidth / 4 : kWidth, 1, 1);
    add(kWidth, 2, 1);
    add(kWidth, 1, 1);
    while (std::ranges::max(sides) > kLastSide) add(kWidth, 2, 1);
    add(kDenseWidth, 1, 0);
    add(kDenseWidth, 1, 0);

    from_noise_ =
        register_parameter("from_noise", (at::rand({2 * kWaves, kWidth}, generator) - 0.5) / 2);
    from_label_ = register_parameter("from_label", at::zeros({classes + 1, kWidth}));
    const auto total = std::reduce(widths_.begin(), widths_.end());
    to_settings_ = register_parameter("to_settings", at::zeros({kWidth, total}));
    settings_ = register_parameter("settings", at::zeros({total}));
    classes_ = register_buffer("classes", at::arange(classes + 1, at::kFloat));
  }

  Tensor forward(const Tensor& packed) override {
    const auto images = NoisyImages::unpack(packed);
    return gaussian().evaluate(images.x, images.noise).energy +
           output_scale(images.noise) * unit_energy(layers_for(images), folded(images));
  }

  [[nodiscard]] Evaluation evaluate(const NoisyImages& images) override {
    if (!images.x.is_cpu() || images.x.scalar_type() != at::kFloat)
      return NoiseEnergy::evaluate(images);
    const auto base = gaussian().evaluate(images.x, images.noise);
    const auto own = fused_unit_energy(layers_for(images), folded(images));
    const auto scale = output_scale(images.noise);
    const auto gradient = at::pixel_shuffle(own.gradient.permute({0, 3, 1, 2}), 2)
                              .slice(2, 0, shape_[1])
                              .slice(3, 0, shape_[2]);
    return {
        .energy = base.energy + scale * own.energy,
        .gradient = base.gradient + for_each_image(scale * input_scale(images.noise)) * gradient};
  }

 private:
  /// Each two by two pixels become one place, since a convolution of one channel is slow.
  [[nodiscard]] Tensor folded(const NoisyImages& images) const {
    const auto scaled = (images.x - gaussian().centre) * for_each_image(input_scale(images.noise));
    return at::constant_pad_nd(scaled, {0, shape_[2] % 2, 0, shape_[1] % 2})
        .unflatten(3, {-1, 2})
        .unflatten(2, {-1, 2})
        .permute({0, 2, 4, 1, 3, 5})
        .flatten(3);
  }

  [[nodiscard]] std::vector<UnitLayer> layers_for(const NoisyImages& images) const {
    const auto angles = (images.noise / gaussian().spread).log().unsqueeze(1) * rates_;
    const auto marks = (images.labels.unsqueeze(1) == classes_).type_as(angles);
    const auto hidden = at::silu(at::cat({angles.sin(), angles.cos()}, 1).mm(from_noise_) +
                                 kLabelGain * marks.mm(from_label_));
    const auto settings = at::addmm(settings_, hidden, to_settings_).split_with_sizes(widths_, 1);
    auto layers = layers_;
    for (std::size_t i = 0; i < layers.size(); ++i)
      layers[i].settings = starts_ + paces_ * settings[i].unflatten(1, {3, -1});
    return layers;
  }

  std::vector<std::int64_t> shape_;
  std::vector<UnitLayer> layers_;
  std::vector<std::int64_t> widths_;  // Of each layer's settings.
  Tensor from_noise_;
  Tensor from_label_;
  Tensor to_settings_;
  Tensor settings_;
  Tensor classes_;
  Tensor rates_ = register_buffer("rates", at::linspace(0.25, 2, kWaves));
  // Of the gains, the biases and the weights. The energy starts as the Gaussian's.
  Tensor starts_ = register_buffer("starts", at::tensor({1.0F, 0.0F, 0.0F}).unsqueeze(1));
  Tensor paces_ = register_buffer("paces", at::tensor({1.0F, 1.0F, 0.3F}).unsqueeze(1));
};

}  // namespace

std::shared_ptr<NoiseEnergy> make_multiscale(std::shared_ptr<ImageGaussian> gaussian,
                                             at::IntArrayRef shape, std::int64_t classes,
                                             Generator& generator) {
  return std::make_shared<Multiscale>(std::move(gaussian), shape, classes, generator);
}

}  // namespace ergon
