#include "image/noise_model.hpp"

#include "archive/script_potential.hpp"
#include "core/device.hpp"
#include "core/limits.hpp"
#include "export/tracer.hpp"
#include "scoring/p_values.hpp"
#include "scoring/tail.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kRungs = 32;
constexpr double kGuidance = 0.6;
constexpr std::int64_t kBlockValues = 1 << 16;

// In units of the images' spread.
constexpr double kLeastNoise = 0.06;
constexpr double kLeastPattern = 0.15;  // Each of the others is twice the one before.
constexpr std::int64_t kPatterns = 5;
constexpr std::int64_t kMappedPatterns = 4;  // The errors at higher noise are all over the image.

std::int64_t block_for(const Tensor& images) {
  return std::max<std::int64_t>(1, kBlockValues / images[0].numel());
}

class LeastNoise final : public Target {
 public:
  LeastNoise(const NoiseModel& model, const ImageShape& shape) : model_(&model), shape_(shape) {}

  [[nodiscard]] Tensor energy(const Tensor& x) const override { return evaluate(x).energy; }
  [[nodiscard]] Evaluation evaluate(const Tensor& x) const override {
    const auto [energies, gradient] =
        model_->evaluate(NoiseModel::at_noise(as_images(x, shape_), model_->least_noise));
    return {.energy = energies.view({x.size(0), -1}).sum(1),
            .gradient = gradient.reshape(x.sizes())};
  }

 private:
  const NoiseModel* model_;
  ImageShape shape_;
};

Tensor logarithms(const Tensor& values) { return (values + 1e-10).log().to(at::kDouble); }

}  // namespace

NoiseModel::NoiseModel(std::string potential_name, const ImageShape& sizes,
                       std::shared_ptr<NoiseEnergy> noise_energy)
    : ImageModel(std::move(potential_name), sizes[0], noise_energy),
      shape(sizes),
      energy(std::move(noise_energy)),
      least_noise(kLeastNoise * scalar(energy->gaussian().spread)),
      // No direction of the images has a larger deviation.
      most_noise(std::sqrt(sizes[0] * sizes[1] * sizes[2]) * scalar(energy->gaussian().spread)),
      ladder(most_noise, least_noise, kRungs, /*renews=*/true) {}

std::shared_ptr<NoiseModel> NoiseModel::rebuild(const Archive& stored) {
  const auto& architecture = stored.description.at("architecture");
  const std::string name = architecture.at("potential");
  const ImageShape shape{architecture.at("channels"), architecture.at("height"),
                         architecture.at("width")};
  const std::vector<std::string> labels =
      stored.description.value("labels", nlohmann::json::array());
  TORCH_CHECK((shape[0] == 1 || shape[0] == 3) && std::min(shape[1], shape[2]) >= kSmallestSide &&
              std::max(shape[1], shape[2]) <= kLargestCrop && labels.size() <= kMostLabels);
  const auto gaussian = std::make_shared<ImageGaussian>();
  stored.restore(tensors_of(*gaussian), "potential.gaussian.");
  auto generator = seeded_generator(0);
  auto model = std::make_shared<NoiseModel>(
      name, shape,
      name == kScriptPotential ? as_noise_energy(gaussian, load_script_potential(stored.bytes))
                               : make_multiscale(gaussian, shape, std::ssize(labels), generator));
  model->labels = labels;
  model->freeze();
  stored.restore(model->tensors());
  TORCH_CHECK(model->label_shares.numel() == std::ssize(labels) &&
              model->held_out_distances.numel() > 0);
  std::ignore = model->strangeness(at::zeros(shape).unsqueeze(0));  // It uses every other part.
  return model;
}

void NoiseModel::require_shape(const ImageShape& other) const {
  ImageModel::require_shape(other);
  if (!energy->gaussian().is_local() && (other[1] != shape[1] || other[2] != shape[2]))
    throw bad_input(
        "the prior is of whole images of {} by {} pixels, and this one is {} by {}. Resize it, or "
        "for any size train with `crop`.",
        shape[2], shape[1], other[2], other[1]);
}

std::unique_ptr<Target> NoiseModel::target(const ImageShape& other) const {
  require_shape(other);
  return std::make_unique<LeastNoise>(*this, ImageShape{channels, other[1], other[2]});
}

NoisyImages NoiseModel::at_noise(const Tensor& x, double noise) {
  const auto zeros = at::zeros({x.size(0)}, x.options());
  return {.x = x, .noise = zeros + noise, .labels = zeros};
}

Evaluation NoiseModel::evaluate(const NoisyImages& images) const {
  const at::NoGradGuard no_grad;
  const auto device = device_of(*energy);
  const auto block = device.is_cpu() ? block_for(images.x) : 64 * block_for(images.x);
  std::vector<Tensor> energies;
  std::vector<Tensor> gradients;
  for (std::int64_t first = 0; first < images.x.size(0); first += block) {
    const auto cut = [&](const Tensor& all) {
      return all.slice(0, first, first + block).to(device, at::kFloat);
    };
    const auto part = energy->evaluate(
        {.x = cut(images.x), .noise = cut(images.noise), .labels = cut(images.labels)});
    energies.push_back(part.energy);
    gradients.push_back(part.gradient);
  }
  return {.energy = at::cat(energies).to(images.x.options()),
          .gradient = at::cat(gradients).to(images.x.options())};
}

NoiseModel::Gradient NoiseModel::own_gradient() const {
  return [this](const NoisyImages& images) { return evaluate(images).gradient; };
}

Tensor NoiseModel::label_at(const Tensor& uniforms) const {
  if (labels.empty()) return 0 * uniforms;
  // Rounding must not give a last class that has no images a turn.
  const auto is_past = label_shares.flip(0).cumsum(0).flip(0) == 0;
  const auto starts =
      (at::constant_pad_nd(label_shares.cumsum(0), {1, -1}) + is_past).to(uniforms.options());
  return (uniforms.unsqueeze(1) >= starts).type_as(uniforms).sum(1);
}

Tensor NoiseModel::anneal(const Gradient& gradient, const Tensor& classes,
                          const std::function<Tensor(const Tensor&)>& normals) const {
  const auto zeros = 0 * classes;
  const auto first = as_images(normals(at::zeros({}, at::kLong)), shape);
  const auto start = energy->gaussian().place(first, zeros + most_noise).flatten(1);
  const auto step = [&](const Tensor& state, const Tensor& i) {
    const auto rung = i.view({1}).to(state.device());
    const auto noisy = state.select(1, 0);
    const NoisyImages images{.x = as_images(noisy, shape),
                             .noise = zeros + ladder.noise(rung).type_as(zeros),
                             .labels = classes};
    const auto estimate = energy->denoised(images, gradient(images)).flatten(1);
    return at::stack(
        {ladder.descend(rung, noisy, estimate, state.select(1, 1), normals(i + 1)), estimate}, 1);
  };
  return as_images(traced::repeat(ladder.size(), at::stack({start, start}, 1), step).select(1, 0),
                   shape);
}

Tensor NoiseModel::sample(std::int64_t count, std::int64_t label, std::uint64_t seed) const {
  const auto device = device_of(*energy);
  auto generator = generator_on(device, seed);
  auto draws = at::empty({count, shape[0], shape[1], shape[2]});
  if (count == 0) return draws;
  // A class alone also holds images that could be another's, so go a little further from the rest.
  const Gradient guided = [&](const NoisyImages& images) {
    return evaluate({.x = images.x, .noise = images.noise, .labels = 0 * images.labels})
        .gradient.lerp(evaluate(images).gradient, 1 + kGuidance);
  };
  for (const auto& block : draws.split(16 * block_for(draws))) {
    const auto uniforms = at::rand({block.size(0)}, generator, at::device(device));
    block.copy_(anneal(
        label > 0 ? guided : own_gradient(),
        label > 0 ? at::full_like(uniforms, label) : label_at(uniforms), [&](const Tensor& /*i*/) {
          return at::randn({block.size(0), block[0].numel()}, generator, at::device(device));
        }));
  }
  return draws;
}

Tensor NoiseModel::errors(const Gradient& gradient, const Tensor& images) const {
  const auto height = images.size(2);
  const auto width = images.size(3);
  const auto normals =
      patterns.repeat({1, 1, 1 + (height - 1) / shape[1], 1 + (width - 1) / shape[2]})
          .slice(2, 0, height)
          .slice(3, 0, width)
          .to(images.options());
  const auto levels = (least_noise * kLeastPattern / kLeastNoise * at::arange(kPatterns).exp2())
                          .to(images.options());
  const auto noise = levels.repeat({images.size(0)});
  const auto added = for_each_image(levels) * normals;
  const auto slopes = gradient(
      {.x = (images.unsqueeze(1) + added).flatten(0, 1), .noise = noise, .labels = 0 * noise});
  return (added - (for_each_image(noise.square()) * slopes).unflatten(0, {-1, kPatterns}))
      .square()
      .mean(2);
}

Tensor NoiseModel::maps(const Tensor& squares) const {
  const auto relative =
      squares.slice(1, 0, kMappedPatterns) /
      usual_squares.slice(0, 0, kMappedPatterns).type_as(squares).view({-1, 1, 1});
  // One pixel's error is mostly chance.
  return at::avg_pool2d(relative.mean(1, /*keepdim=*/true), 3, 1, 1, /*ceil_mode=*/false,
                        /*count_include_pad=*/false);
}

Tensor NoiseModel::statistics(const Tensor& squares) const {
  // A mean square would follow a few edges, and how the pattern happens to fall on them.
  return logarithms(at::cat({squares.sqrt().mean({2, 3}), maps(squares).amax({2, 3})}, 1));
}

Tensor NoiseModel::distances(const Tensor& squares) const {
  return (statistics(squares) - usual_errors).mm(error_whitening).square().sum(1);
}

void NoiseModel::calibrate(std::span<const Tensor> training, std::span<const Tensor> held_out,
                           Generator& generator) {
  // Every wave has the same size, or the few long ones would make one pattern a poor test.
  const auto waves =
      at::fft_fft2(at::randn({kPatterns, shape[0], shape[1], shape[2]}, generator)).sgn();
  patterns.set_data(at::real(at::fft_ifft2(waves, {}, {-2, -1}, "ortho")).contiguous());
  const auto each = [&](std::span<const Tensor> images, const auto& statistic) {
    std::vector<Tensor> results;
    const std::size_t block = energy->gaussian().is_local() ? 1 : block_for(patterns);
    for (; !images.empty(); images = images.subspan(results.back().size(0)))
      results.push_back(statistic(
          errors(own_gradient(),
                 at::stack(at::TensorList(images.data(), std::min(block, images.size()))))));
    return at::cat(results);
  };
  const auto log_means = [](const Tensor& squares) { return logarithms(squares.mean({2, 3})); };
  usual_squares.set_data(each(training.first(1 + training.size() / 4), log_means).mean(0).exp());
  const auto usual = each(training, std::bind_front(&NoiseModel::statistics, this));
  usual_errors.set_data(usual.mean(0));
  const auto covariance = usual.t().cov(/*correction=*/0);
  // Few images give a covariance that is too thin.
  const auto widened = covariance + (covariance.diag() * kPatterns / usual.size(0) + 1e-6).diag();
  if (!widened.isfinite().all().item<bool>())
    throw run_failed(
        "the trained model's energy is not finite. Lower `learning_rate`, or check any potential "
        "of your own.");
  error_whitening.set_data(at::linalg_cholesky(widened.inverse()).contiguous());
  held_out_distances.set_data(
      as_reference(
          each(held_out, [&](const Tensor& squares) { return distances(squares); }).to(at::kFloat))
          .to(at::kDouble));
}

std::optional<Strangeness> NoiseModel::strangeness(const Tensor& images) const {
  require_shape(shape_of(images));
  if (images.size(1) != channels)
    throw bad_input(
        "the prior is of grey images, and this one is in colour. Make it grey, or train on "
        "colour.");
  std::vector<Tensor> found;
  std::vector<Tensor> all_maps;
  for (const auto& block : images.split(block_for(images))) {
    const auto squares = errors(own_gradient(), block);
    found.push_back(distances(squares));
    all_maps.push_back(maps(squares));
  }
  const auto all = at::cat(found);
  return Strangeness{.p_values = share_as_high(held_out_distances, all),
                     .anomalies = surprises(fit_tail(held_out_distances), all),
                     .maps = at::cat(all_maps)};
}

nlohmann::json NoiseModel::own_description() const {
  nlohmann::json description = {
      {"kind", "image"},
      {"architecture",
       {{"potential", name}, {"channels", channels}, {"height", shape[1]}, {"width", shape[2]}}}};
  if (!labels.empty()) description["labels"] = labels;
  return description;
}

NamedTensors NoiseModel::tensors() const {
  NamedTensors all{
      {"label_shares", label_shares},       {"patterns", patterns},
      {"usual_squares", usual_squares},     {"usual_errors", usual_errors},
      {"error_whitening", error_whitening}, {"held_out_distances", held_out_distances}};
  for (const auto& [key, tensor] : tensors_of(*potential)) all["potential." + key] = tensor;
  return all;
}

}  // namespace ergon
