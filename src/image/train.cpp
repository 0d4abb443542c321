#include <ATen/Parallel.h>

#include "archive/parts.hpp"
#include "archive/script_potential.hpp"
#include "archive/summary_json.hpp"
#include "core/device.hpp"
#include "core/hash.hpp"
#include "ergon/image.hpp"
#include "image/assessment.hpp"
#include "inference/diagnostics.hpp"
#include "inference/minimiser.hpp"
#include "models/image_registry.hpp"
#include "training/checkpoint.hpp"
#include "training/checks.hpp"
#include "training/own_potential.hpp"
#include "training/potential_objective.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kWatchedCrops = 8;
constexpr std::int64_t kPoolValues = 1 << 18;
constexpr std::int64_t kOtherSteps = 500;  // For an objective that is not the potential's own.
constexpr std::int64_t kExactCrop = 10;    // Exact score matching takes a pass for each pixel.

class CropExamples final : public Examples {
 public:
  CropExamples(Potential& potential, const ImageSet& images, const ImagePotentialKind& kind,
               double watched_weight, Generator& generator)
      : potential_(&potential),
        images_(&images),
        device_(device_of(potential)),
        kind_(kind),
        watched_weight_(watched_weight),
        clean_(images.crops(images.held_out, kWatchedCrops, /*turned=*/false, generator)),
        noisy_(clean_ + kReferenceNoise * at::randn(clean_.sizes(), generator)) {
    for (const auto& image : images.training) training_.push_back(image.to(device_));
  }

  [[nodiscard]] std::vector<Tensor> parameters() const override {
    return trainable_parameters(*potential_);
  }
  Tensor energy(const Tensor& x) override {
    return potential_->forward(as_images(x, images_->shape));
  }
  std::unique_ptr<Target> target() override {
    return make_image_target(*potential_, images_->shape);
  }

  Tensor batch(std::int64_t /*step*/, std::int64_t size, const Target& /*target*/,
               Generator& generator) override {
    auto host = on_host(generator);
    const auto crops = images_->crops(training_, size, kind_.is_local, host);
    return crops + kind_.dither * at::randn(crops.sizes(), generator, crops.options());
  }

  /// There is no log Z to be had, so the metric is the PSNR of MAP denoising.
  [[nodiscard]] Metrics measure(std::int64_t step, const Tensor& /*chains*/) override {
    const auto prior = target();
    const auto restored =
        denoise(*prior, noisy_.to(device_), watched_weight_ * kReferenceNoise * kReferenceNoise)
            .cpu();
    const double value = psnr(restored, clean_) + 0 * scalar(prior->energy(restored).sum());
    return {.point = {.step = step, .training = value, .validation = value}};
  }

  [[nodiscard]] double divergence_threshold() const override { return 10; }
  [[nodiscard]] double escape_distance() const override { return 1e3; }

 private:
  Potential* potential_;
  const ImageSet* images_;
  at::Device device_;
  ImagePotentialKind kind_;
  double watched_weight_;
  Tensor clean_;
  Tensor noisy_;
  std::vector<Tensor> training_;  // On the device.
};

/// The potential's own way of training, as the options and the objective change it.
ImagePotentialKind choose_kind(const TrainOptions& options, bool is_own) {
  auto kind = is_own ? ImagePotentialKind{.name = kScriptPotential}
                     : find_image_potential(options.potential.value_or("experts"));
  const auto loss = find_loss(options.objective.value_or(std::string(kind.objective)));
  check_training(options);
  if (!options.columns.empty() || options.preprocess || options.jumps || options.base ||
      !options.hidden.empty())
    throw bad_input(
        "columns, a base, preprocessing, hidden layers and jumps are for tables, and this data is "
        "images.");
  if (kind.is_fixed &&
      (options.objective || options.steps || options.learning_rate || options.sampler))
    throw bad_input(
        "{} has nothing to train but its weight, so it takes no objective, sampler, steps or "
        "learning rate.",
        kind.name);
  if (kind.objective != loss.name) kind.steps = kOtherSteps;
  kind.objective = loss.name;
  kind.dither = loss.adds_noise ? 0 : options.noise.value_or(kind.dither);
  if (loss.name == "score-matching") kind.crop = kExactCrop;
  kind.crop = options.crop.value_or(kind.crop);
  kind.batch = options.batch.value_or(kind.batch);
  kind.learning_rate = options.learning_rate.value_or(kind.learning_rate);
  kind.steps = options.steps.value_or(options.time_limit ? kMostSteps : kind.steps);
  return kind;
}

class ImageRun {
 public:
  ImageRun(std::span<const Tensor> images, std::shared_ptr<Potential> own,
           const TrainOptions& options)
      : options_(&options),
        reporter_(options.progress, options.team),
        device_(find_device(options.device, reporter_.ranks().rank())),
        deadline_(options.time_limit ? Deadline(options.time_limit->count()) : Deadline()),
        kind_(choose_kind(options, own != nullptr)),
        loss_(find_loss(kind_.objective)),
        generator_(seeded_generator(options.seed)),
        images_(images, kind_.crop, !options.crop, generator_),
        model_(std::make_shared<ImageModel>(
            std::string(kind_.name), images_.shape[0],
            own ? std::move(own) : kind_.make(images_.shape[0], generator_))) {
    auto& summary = model_->summary;
    summary.training_rows = std::ssize(images_.training);
    summary.validation_rows = std::ssize(images_.held_out);
    summary.notices = images_.notices;
    for (const auto& notice : images_.notices) reporter_.report({.stage = {}, .notice = notice});
    model_->settings = {{"crop", images_.shape[1]},
                        {"seed", options.seed},
                        {"threads", at::get_num_threads()},
                        {"ranks", reporter_.ranks().size()},
                        {"device", device_.str()}};
  }

  ImagePrior finish() {
    const auto chains = kind_.is_fixed ? Tensor() : train();
    model_->freeze();
    if (kind_.is_fixed || loss_.name == "map") fit_scale(*model_, images_, 1.0 / 255, generator_);
    calibrate(
        *model_, images_,
        [&](std::int64_t done, std::int64_t total) {
          reporter_.report({.stage = "fitting the weight", .done = done, .total = total});
          return !reporter_.is_stopped();
        },
        generator_);
    fill_pool(chains);
    return Parts::into<ImagePrior>(model_);
  }

 private:
  Tensor starting_chains(std::int64_t count) {
    const auto crops = images_.crops(images_.training, count, kind_.is_local, generator_);
    const auto noise = at::randn(crops.sizes(), generator_);
    return kind_.is_local ? crops + 0.02 * noise : crops.mean() + crops.std() * noise;
  }

  Checkpoint open_checkpoint() const {
    std::vector<Tensor> hashes;
    for (const auto* some : {&images_.training, &images_.held_out}) {
      for (const auto& image : *some)
        hashes.push_back(hash_rows(image.reshape({1, -1}).to(at::kDouble), image.size(2)));
    }
    auto settings = model_->settings;
    settings["potential"] = kind_.name;
    if (kind_.name == kScriptPotential) settings["shapes"] = parameter_shapes(*model_->potential);
    return {*options_, settings, {"images"}, at::stack(hashes)};
  }

  Tensor train() {
    const auto probe = starting_chains(3);
    check_potential(*model_->potential, as_images(probe, images_.shape));
    const auto& ranks = reporter_.ranks();
    ranks.require_enough(kind_.batch, "crops in a batch");
    const LossSettings settings{.batch = ranks.each(kind_.batch),
                                .noise = options_->noise.value_or(kReferenceNoise),
                                .side = images_.shape[1]};
    const auto sampler_name = options_->sampler.value_or("underdamped");
    const SamplerSettings sampling{.steps = options_->chain_steps.value_or(ImageModel::kPathSteps),
                                   .step_size = options_->step_size,
                                   .adaptive = !options_->step_size,
                                   .scale = ImageModel::kSamplerScale};
    model_->settings.update({{"objective", loss_.name},
                             {"batch", kind_.batch},
                             {"learning_rate", kind_.learning_rate},
                             {"steps", or_null(options_->steps)}});
    if (options_->time_limit) model_->settings["time_limit"] = options_->time_limit->count();
    model_->settings["noise"] = loss_.adds_noise ? settings.noise : kind_.dither;
    if (loss_.chains != Chains::none)
      model_->settings.update({{"sampler", sampler_name},
                               {"chain_steps", sampling.steps},
                               {"step_size", or_null(sampling.step_size)}});
    auto checkpoint = open_checkpoint();

    const auto sampler = make_sampler(sampler_name, sampling);
    model_->potential->to(device_);
    CropExamples examples(*model_->potential, images_, kind_, loss_.name == "map" ? 1 : 0.4,
                          generator_);
    const auto chains =
        loss_.chains == Chains::persistent
            ? ranks.part(starting_chains(kChainBatches * settings.batch * ranks.size()))
            : probe.slice(0, 0, 0);
    PotentialObjective objective(examples, loss_, settings, *sampler, chains.to(device_));
    auto own_generator = ranks.own_generator(generator_, device_);
    Trainer trainer(objective,
                    {.learning_rate = kind_.learning_rate,
                     .schedule = Schedule(kind_.steps, /*patience=*/0),
                     .deadline = deadline_,
                     .keeps_last = true,
                     .ranks = ranks},
                    own_generator);
    checkpoint.follow(trainer, reporter_);
    auto settled = trainer.finish(model_->summary);
    model_->potential->to(at::kCPU);
    return settled;
  }

  void fill_pool(const Tensor& chains) {
    const bool has_settled = chains.defined() && chains.numel() > 0;
    auto pool = has_settled ? chains : starting_chains(8);
    pool = pool.slice(0, 0, std::max<std::int64_t>(8, kPoolValues / pool.size(1)));
    const auto sampler = model_->make_sampler_for_draws();
    warm_up(*sampler, *model_->target(images_.shape), pool, reporter_.is_stopped() ? 5 : 20,
            generator_);
    model_->pool = as_images(pool, images_.shape);
    model_->step_size = sampler->step_size();
  }

  const TrainOptions* options_;
  ProgressReporter reporter_;
  at::Device device_;
  Deadline deadline_;
  ImagePotentialKind kind_;
  LossKind loss_;
  Generator generator_;
  ImageSet images_;
  std::shared_ptr<ImageModel> model_;
};

}  // namespace

ImagePrior train_on_images(std::span<const Tensor> images, const TrainOptions& options) {
  const AutogradScope autograd;
  return ImageRun(images, nullptr, options).finish();
}

ImagePrior train_on_images(std::span<const Tensor> images, std::shared_ptr<Potential> potential,
                           const TrainOptions& options) {
  const AutogradScope autograd;
  return ImageRun(images, adopt(std::move(potential)), options).finish();
}

}  // namespace ergon
