#include "archive/script_potential.hpp"
#include "image/plain_assessment.hpp"
#include "image/training.hpp"
#include "optimise/minimiser.hpp"
#include "sampling/tempering.hpp"
#include "training/checks.hpp"
#include "training/own_potential.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kWatchedCrops = 8;
constexpr std::int64_t kSpectrumCrops = 64;
constexpr std::int64_t kPoolValues = 1 << 18;
constexpr std::int64_t kOtherSteps = 500;  // For an objective that is not the potential's own.
constexpr double kMapCooling = 0.7;        // A few crops give a noisy gradient.
constexpr double kFinishingSteps = 50;
/// In nats a value. Chains that keep up with the weights stay within a few tenths of the data.
constexpr double kWidestGap = 5;
constexpr std::int64_t kExactCrop = 10;  // Exact score matching takes a pass for each pixel.

/// A potential over images, on flat rows.
struct OnFlatRows final : Potential {
  OnFlatRows(Potential& own, const ImageShape& sizes)
      : potential(
            register_module("own", std::static_pointer_cast<Potential>(own.shared_from_this()))),
        shape(sizes) {}

  Tensor forward(const Tensor& x) override { return potential->forward(as_images(x, shape)); }

  std::shared_ptr<Potential> potential;
  ImageShape shape;
};

class CropExamples final : public Examples {
 public:
  CropExamples(Potential& potential, const ImageSet& images, const ImagePotentialKind& kind,
               double watched_weight, Generator& generator)
      : flat_(potential, images.shape),
        images_(&images),
        device_(device_of(potential)),
        kind_(kind),
        watched_weight_(watched_weight),
        clean_(images.crops(images.held_out, kWatchedCrops, /*turned=*/false, generator)),
        noisy_(clean_ + kReferenceNoise * at::randn(clean_.sizes(), generator)) {
    for (const auto& image : images.training) training_.push_back(image.to(device_));
  }

  Potential& potential() override { return flat_; }
  std::unique_ptr<Target> target() override {
    return make_image_target(*flat_.potential, images_->shape);
  }

  Tensor batch(std::int64_t /*step*/, std::int64_t size, const Target& /*target*/,
               Generator& generator) override {
    auto host = on_host(generator);
    const auto crops = images_->crops(training_, size, kind_.is_local, host);
    return crops + kind_.dither * at::randn(crops.sizes(), generator, crops.options());
  }

  /// There is no log Z to be had, so the metric is the PSNR of MAP denoising.
  [[nodiscard]] Metrics measure(std::int64_t step, const Tensor& chains) override {
    const auto prior = target();
    const auto restored =
        denoise(*prior, noisy_.to(device_), watched_weight_ * kReferenceNoise * kReferenceNoise)
            .cpu();
    const double value = psnr(restored, clean_) + 0 * scalar(prior->energy(restored).sum());
    Metrics metrics{.point = {.step = step, .training = value, .validation = value}};
    if (chains.numel() == 0) return metrics;
    const auto a_value = [&](const Tensor& rows) {
      return scalar(prior->energy(rows.to(device_)).mean() / rows.size(1));
    };
    const double data = a_value(clean_.lerp(noisy_, kind_.dither / kReferenceNoise));
    const double drawn = a_value(chains.slice(0, 0, 4 * kWatchedCrops));
    metrics.energies = {data, drawn};
    if (step == 0) first_gap_ = std::abs(data - drawn);
    // Weights can run away from their chains while the MAP still looks sound.
    if (!(std::abs(data - drawn) < kWidestGap + 2 * first_gap_)) metrics.point.training = NAN;
    return metrics;
  }

  [[nodiscard]] double divergence_threshold() const override { return 10; }
  [[nodiscard]] double escape_distance() const override { return 1e3; }

 private:
  OnFlatRows flat_;
  const ImageSet* images_;
  at::Device device_;
  ImagePotentialKind kind_;
  double watched_weight_;
  double first_gap_ = 0;
  Tensor clean_;
  Tensor noisy_;
  std::vector<Tensor> training_;  // On the device.
};

/// The potential's own way of training, as the options and the objective change it.
ImagePotentialKind choose_kind(const TrainOptions& options, bool is_own) {
  auto kind = is_own ? ImagePotentialKind{.name = kScriptPotential}
                     : find_image_potential(options.potential.value_or(""));
  const auto loss = find_loss(options.objective.value_or(std::string(kind.objective)));
  if (kind.is_fixed &&
      (options.objective || options.steps || options.learning_rate || options.sampler))
    throw bad_input(
        "{} has nothing to train but its weight, so it takes no objective, sampler, steps or "
        "learning rate.",
        kind.name);
  if (kind.objective != loss.name) {
    kind.steps = kOtherSteps;
    kind.learning_rate = kind.other_learning_rate.value_or(kind.learning_rate);
  }
  kind.objective = loss.name;
  kind.dither = loss.adds_noise ? 0 : options.noise.value_or(kind.dither);
  if (loss.name == "score-matching") kind.crop = kExactCrop;
  kind.crop = options.crop.value_or(kind.crop);
  kind.batch = options.batch.value_or(kind.batch);
  kind.learning_rate = options.learning_rate.value_or(kind.learning_rate);
  kind.steps = options.steps.value_or(options.time_limit ? kMostSteps : kind.steps);
  return kind;
}

Tensor starting_chains(const ImageSet& images, const ImagePotentialKind& kind, std::int64_t count,
                       Generator& generator) {
  const auto crops = images.crops(images.training, count, kind.is_local, generator);
  const auto noise = at::randn(crops.sizes(), generator);
  return kind.is_local ? crops + 0.02 * noise : crops.mean() + crops.std() * noise;
}

/// Gaussian noise with the crops' mean and power spectrum: like them, but holding none of them.
Tensor textured_noise(const ImageSet& images, std::int64_t count, Generator& generator) {
  const auto crops = as_images(
      images.crops(images.training, kSpectrumCrops, /*turned=*/true, generator), images.shape);
  const auto mean = crops.mean({0, 2, 3}, /*keepdim=*/true);
  const auto amplitudes =
      at::fft_fft2(crops - mean, {}, {-2, -1}, "ortho").abs().square().mean(0).sqrt();
  // The channels share their noise, since they mostly rise and fall together.
  const auto noise = at::randn({count, 1, images.shape[1], images.shape[2]}, generator);
  return (mean + at::real(at::fft_ifft2(at::fft_fft2(noise) * amplitudes))).flatten(1);
}

/// Gives any persistent chains, at the weights that it leaves.
Tensor train_potential(TrainingRun& run, const TrainOptions& options,
                       const ImagePotentialKind& kind, const ImageSet& images, PlainModel& model) {
  auto& potential = *model.potential;
  const auto probe = starting_chains(images, kind, 3, run.generator);
  run.ranks.require_enough(kind.batch, "crops in a batch");
  const TrainingMethod method{
      .loss = find_loss(kind.objective),
      .loss_settings = {.batch = kind.batch,
                        .noise = options.noise.value_or(kReferenceNoise),
                        .side = images.shape[1]},
      .sampler = options.sampler.value_or(defaults::kImageSampler),
      .sampler_settings = {.steps = options.chain_steps.value_or(PlainModel::kPathSteps),
                           .step_size = options.step_size,
                           .adaptive = !options.step_size,
                           .scale = PlainModel::kSamplerScale,
                           .reference = round_gaussian(at::full_like(probe[0], 0.5),
                                                       PlainModel::kPixelSpread)},
      .learning_rate = kind.learning_rate};
  model.settings.update(method.settings());
  if (!method.loss.adds_noise) model.settings["noise"] = kind.dither;
  for (const auto* name : {"sampler", "chain_steps", "step_size"}) {
    if (method.loss.chains == Chains::none) model.settings.erase(name);
  }
  auto identity = model.settings;
  identity["potential"] = kind.name;
  if (kind.name == kScriptPotential) identity["shapes"] = parameter_shapes(potential);
  run.checkpoint.claim(identity, {"images"}, images.hashes());

  const auto sampler = make_image_sampler(method.sampler, method.sampler_settings);
  potential.to(run.device);
  CropExamples examples(potential, images, kind, kind.objective == "map" ? 1 : 0.4, run.generator);
  const auto count = method.chain_batches() * run.ranks.each(kind.batch) * run.ranks.size();
  const auto start = method.loss.chains == Chains::persistent
                         ? run.ranks.part(starting_chains(images, kind, count, run.generator))
                         : probe.slice(0, 0, 0);
  const Schedule schedule(kind.steps, /*patience=*/0);
  auto chains =
      run.train(examples, method, *sampler, start,
                {.schedule = kind.objective == "map" ? schedule.cooling_for(kMapCooling) : schedule,
                 .keeps_last = true,
                 .finishing_steps = kFinishingSteps},
                model.summary);
  potential.to(at::kCPU);
  return chains;
}

}  // namespace

std::shared_ptr<ImageModel> train_plain(ImageRun& job) {
  auto& run = job.run;
  const auto& options = job.options;
  const auto kind = choose_kind(options, job.own != nullptr);
  const ImageSet images(job.images, kind.crop, !options.crop, run.generator);
  auto generator = seeded_generator(0);
  if (job.own)
    check_potential(*job.own, as_images(starting_chains(images, kind, 3, generator), images.shape));
  const auto model = std::make_shared<PlainModel>(
      std::string(kind.name), images.shape[0],
      job.own ? within_walls(job.own) : kind.make(images.shape[0], run.generator));
  job.introduce(*model, images);
  job.continue_from_earlier(*model);
  model->settings["crop"] = images.shape[1];

  auto chains =
      kind.is_fixed ? at::empty({0}) : train_potential(run, options, kind, images, *model);
  model->freeze();
  if (kind.is_fixed || kind.objective == "map") fit_scale(*model, images, 1.0 / 255, run.generator);
  const auto report = [&](std::int64_t done, std::int64_t total) {
    run.reporter.report({.stage = "fitting the weight", .done = done, .total = total});
    return !run.deadline.has_passed();
  };
  if (kind.objective == "map")
    model->coverage = fit_intervals(*model, images, report, run.generator);
  calibrate(*model, images, report, run.generator);

  if (chains.numel() == 0) chains = starting_chains(images, kind, 8, run.generator);
  chains = chains.slice(0, 0, std::max<std::int64_t>(8, kPoolValues / chains.size(1)));
  // Chains that started at crops keep their outlines.
  ChainState pool{.position = kind.is_local ? textured_noise(images, chains.size(0), run.generator)
                                            : chains};
  const auto sampler = model->make_sampler_for_draws();
  warm_up(*sampler, *model->target(images.shape), pool, run.reporter.is_stopped() ? 5 : 20,
          run.generator);
  model->pool = as_images(pool.position, images.shape);
  model->step_size = sampler->tuning().step_size;
  return model;
}

}  // namespace ergon
