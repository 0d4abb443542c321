#include "image/noise_objective.hpp"

#include "core/device.hpp"

namespace ergon {
namespace {

constexpr double kWarmUpShare = 0.8;  // Of the steps.
// The chains lag behind the weights, so at the full rate the two swing about each other.
constexpr double kContrastivePace = 1.0 / 3;
constexpr double kUnlabelledShare = 0.2;
constexpr double kMedianNoise = 1.3;  // In units of the images' spread.
constexpr double kLogNoiseDeviation = 1.3;
constexpr double kHeaviestLevel = 100;
constexpr std::int64_t kWatchedValues = 1 << 17;
constexpr std::int64_t kWatchedDraws = 4;
constexpr double kDifference = 0.2;  // Of the noise.

/// It has the gradient of the errors' mean square, as a contrast between a step along them and one
/// against. That needs no second derivative, and unlike one it sees where a ReLU bends.
Tensor by_differences(NoiseEnergy& energy, const NoisyImages& images, const Tensor& errors) {
  const auto sizes = errors.square().mean({1, 2, 3}).sqrt() + 1e-12;
  const auto step = for_each_image(kDifference * images.noise / sizes) * errors;
  const auto energy_at = [&](const Tensor& x) {
    return energy.forward(
        NoisyImages{.x = x, .noise = images.noise, .labels = images.labels}.packed());
  };
  return (energy_at(images.x + step) - energy_at(images.x - step)) * sizes / kDifference /
         errors[0].numel();
}

}  // namespace

NoiseObjective::NoiseObjective(const NoiseModel& model, const ImageSet& images,
                               const Tensor& labels, std::int64_t batch, bool contrasts,
                               Generator& generator)
    : model_(&model),
      images_(&images),
      parameters_(trainable_parameters(*model.energy)),
      device_(device_of(*model.energy)),
      spread_(scalar(model.energy->gaussian().spread)),
      batch_(batch),
      by_label_(labels.argsort(/*stable=*/true)),
      counts_(labels.bincount({}, std::ssize(model.labels) + 1)),
      contrasts_(contrasts) {
  firsts_ = counts_.cumsum(0) - counts_;
  counts_[0] = labels.numel();
  const auto watched = std::max<std::int64_t>(
      16, kWatchedValues / (images.shape[0] * images.shape[1] * images.shape[2]));
  const auto watch = [&](const std::vector<Tensor>& some) {
    const auto rows = images.crops_at(some, at::arange(watched) % std::ssize(some), generator);
    return noised(rows, at::zeros({watched}), usual_noise(watched, generator), generator);
  };
  training_ = watch(images.training);
  held_out_ = watch(images.held_out);
  // Chains that start at the data pull nowhere until they have been to the top.
  const auto rungs = (at::arange(batch) * model.ladder.size()).floor_divide(batch);
  const auto [clean, noisy] =
      batch_of(usual_labels(batch, generator), model.ladder.noise(rungs), generator);
  chains_ = at::column_stack(
      {rungs.to(clean.options()), noisy.labels, noisy.x.flatten(1), clean.flatten(1)});
}

Tensor NoiseObjective::usual_noise(std::int64_t count, Generator& generator) const {
  const auto shares = (at::arange(count) + at::rand({count}, generator)) / count;
  return (kMedianNoise * spread_ * (kLogNoiseDeviation * at::special_ndtri(shares)).exp())
      .clamp(model_->least_noise / 2, model_->most_noise);
}

Tensor NoiseObjective::usual_labels(std::int64_t count, Generator& generator) const {
  const auto uniforms = at::rand({2, count}, generator);
  return model_->label_at(uniforms[0]) * (uniforms[1] >= kUnlabelledShare);
}

NoiseObjective::Batch NoiseObjective::batch_of(const Tensor& classes, const Tensor& noise,
                                               Generator& generator) const {
  const auto own = classes.to(at::kCPU, at::kLong);
  const auto picks = firsts_.take(own) +
                     at::randint(INT32_MAX, own.sizes(), generator, at::kLong) % counts_.take(own);
  return noised(images_->crops_at(images_->training, by_label_.take(picks), generator), classes,
                noise, generator);
}

NoiseObjective::Batch NoiseObjective::noised(const Tensor& rows, const Tensor& classes,
                                             const Tensor& noise, Generator& generator) const {
  const auto clean = as_images(rows, images_->shape).to(device_);
  const auto levels = noise.to(clean.options());
  const auto normals = at::randn(clean.sizes(), generator).to(device_);
  return {.clean = clean,
          .noisy = {.x = clean + for_each_image(levels) * normals,
                    .noise = levels,
                    .labels = classes.to(device_)}};
}

Tensor NoiseObjective::move_chains(Generator& generator) {
  const auto& ladder = model_->ladder;
  auto& energy = *model_->energy;
  const auto rungs = chains_.select(1, 0).to(at::kLong);
  const auto states = chains_.slice(1, 2).unflatten(1, {2, -1}).unbind(1);
  const NoisyImages chains{.x = as_images(states[0], images_->shape),
                           .noise = ladder.noise(rungs).to(at::kFloat),
                           .labels = chains_.select(1, 1)};
  const auto here = energy.evaluate(chains);

  const auto estimates = energy.denoised(chains, here.gradient.detach()).flatten(1);
  const auto normals = at::randn(estimates.sizes(), generator).to(device_);
  const auto moved = at::column_stack(
      {rungs + 1, chains.labels, ladder.descend(rungs, states[0], estimates, states[1], normals),
       estimates});
  const auto tops = energy.gaussian()
                        .place(as_images(normals, images_->shape),
                               at::full_like(chains.noise, model_->most_noise))
                        .flatten(1);
  const auto fresh =
      at::column_stack({0 * rungs, usual_labels(batch_, generator).to(device_), tops, tops});
  chains_ = at::where((rungs + 1 < ladder.size()).unsqueeze(1), moved, fresh);
  return here.energy;
}

std::vector<Tensor> NoiseObjective::gradient(std::int64_t step, Generator& generator) {
  if (contrasts_ && static_cast<double>(step) >= kWarmUpShare * static_cast<double>(last_step_))
    first_contrast_ = std::min(first_contrast_, step);
  const bool is_warm = step >= first_contrast_;
  auto host = on_host(generator);
  const auto [clean, noisy] =
      is_warm ? batch_of(chains_.select(1, 1),
                         model_->ladder.noise(chains_.select(1, 0).to(at::kLong)), host)
              : batch_of(usual_labels(batch_, host), usual_noise(batch_, host), host);
  const auto [energies, slopes] = model_->energy->evaluate(noisy);
  const auto noise = for_each_image(noisy.noise);
  const auto errors = noise * slopes - (noisy.x - clean) / noise;
  auto losses = errors.requires_grad() ? errors.square().mean({1, 2, 3})
                                       : by_differences(*model_->energy, noisy, errors);
  // Both terms are in nats a value, so they need no weights against each other.
  if (is_warm) losses = losses + (energies - move_chains(host)) / clean[0].numel();
  const auto weights = (1 + (noisy.noise / spread_).square()).clamp_max(kHeaviestLevel);
  return gradient_of((weights * losses).mean(), parameters_);
}

double NoiseObjective::pace() const { return first_contrast_ < INT64_MAX ? kContrastivePace : 1; }

Metrics NoiseObjective::measure(std::int64_t step) {
  const auto psnr_of = [&](const Batch& batch) {
    const auto errors = model_->clean_mean(batch.noisy) - batch.clean;
    return -10 * scalar(errors.square().mean({1, 2, 3}).log10().mean());
  };
  // A clean image is not a fair one at any noise, so both get the same.
  const auto energy_of = [&](const Tensor& images) {
    auto generator = seeded_generator(0);
    const auto noisy =
        images + model_->least_noise * at::randn(images.sizes(), generator).to(images.device());
    return scalar(model_->evaluate(NoiseModel::at_noise(noisy, model_->least_noise)).energy.mean() /
                  images[0].numel());
  };
  return {.point = {.step = step, .training = psnr_of(training_), .validation = psnr_of(held_out_)},
          .energies = std::pair{energy_of(held_out_.clean.slice(0, 0, 8 * kWatchedDraws)),
                                energy_of(model_->sample(kWatchedDraws, 0, 0))}};
}

void NoiseObjective::serialise(Serialiser& state) {
  state.serialise_local("chains", chains_);
  state.serialise_value("first_contrast", first_contrast_);
}

}  // namespace ergon
