#include "archive/script_potential.hpp"
#include "core/hash.hpp"
#include "core/text/names.hpp"
#include "image/noise_objective.hpp"
#include "image/sample_checks.hpp"
#include "image/training.hpp"
#include "optimise/minimiser.hpp"
#include "training/checks.hpp"
#include "training/own_potential.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kBatch = 64;
constexpr double kLearningRate = 4e-3;
constexpr double kKernelPace = 3.75;
constexpr std::int64_t kUsualSteps = 5000;
constexpr std::int64_t kPatience = 400;
constexpr double kCoolingShare = 0.5;
constexpr double kFinishingSteps = 100;
// In decibels of denoising, of which the contrastive stage gives up a little.
constexpr double kSmallestGain = 0.02;
constexpr double kToleratedFall = 0.5;

constexpr std::int64_t kCrop = 32;
constexpr std::int64_t kFewestImages = 20;
constexpr std::int64_t kFittedValues = 1 << 24;  // That the Gaussian is fitted to.
constexpr std::int64_t kJudgedValues = 1 << 20;
constexpr double kReportedNoise = 0.1;

/// The classes in order: as numbers if all of them are, since those are shorter when smaller.
std::vector<std::string> classes_of(const ImageRun& job) {
  const auto& labels = job.options.labels;
  if (!labels.empty() && labels.size() != job.images.size())
    throw bad_input(
        "there are {} `labels`, but {} images. Give one for each image, in their order.",
        labels.size(), job.images.size());
  if (job.earlier) {
    std::vector<std::string> known =
        job.earlier->description.value("labels", nlohmann::json::array());
    if (known.empty() != labels.empty())
      throw bad_input("{} was trained {} `labels`, so it must be continued likewise.",
                      job.options.init, known.empty() ? "without" : "with");
    return known;
  }
  std::map<std::string, std::int64_t> counts;
  for (const auto& label : labels) ++counts[label];
  if (counts.size() > kMostLabels)
    throw bad_input("the `labels` name {} classes, and the limit is {}. Are they identifiers?",
                    counts.size(), kMostLabels);
  std::vector<std::string> classes;
  for (const auto& [name, count] : counts) {
    if (count < kFewestRowsInMean)
      throw bad_input(
          "the class {} has {}, and a model of fewer than {} would only copy them. Merge the rare "
          "`labels`.",
          in_quotes(name), counted(count, "image"), kFewestRowsInMean);
    classes.push_back(name);
  }
  if (std::ranges::all_of(classes,
                          [](const auto& name) { return std::ranges::all_of(name, is_digit); }))
    std::ranges::stable_sort(classes, {}, &std::string::size);
  return classes;
}

/// Of the training images, from 1; or all 0.
Tensor label_numbers(const ImageRun& job, const ImageSet& images,
                     const std::vector<std::string>& classes) {
  const auto numbers = at::zeros({std::ssize(job.images)}, at::kLong);
  for (std::size_t i = 0; const auto& label : job.options.labels) {
    const auto place = std::ranges::find(classes, label);
    if (place == classes.end())
      throw bad_input("image {} has the label {}, but {} knows only {}.", i + 1, in_quotes(label),
                      job.options.init, list_names(classes));
    values_of<std::int64_t>(numbers)[i++] = place - classes.begin() + 1;
  }
  return numbers.take(images.training_places);
}

std::shared_ptr<NoiseModel> make_model(ImageRun& job, const ImageSet& images, bool is_local) {
  auto& generator = job.run.generator;
  const auto classes = classes_of(job);
  const auto most = kFittedValues / (images.shape[0] * images.shape[1] * images.shape[2]);
  const auto count = is_local ? most / 8 : std::min(most, std::ssize(images.training));
  const auto some = as_images(
      images.crops_at(images.training, at::arange(count) % std::ssize(images.training), generator),
      images.shape);
  const auto gaussian = std::make_shared<ImageGaussian>();
  if (job.earlier) {
    const auto& old = job.earlier->description.at("architecture");
    if (old.value("height", 0) != images.shape[1] || old.value("width", 0) != images.shape[2])
      throw bad_input(
          "{} is of images of another size, or has no noise levels, so `init` cannot continue it.",
          job.options.init);
    job.earlier->restore(tensors_of(*gaussian), "potential.gaussian.");
  } else {
    gaussian->fit(some, is_local, generator);
  }
  auto model = std::make_shared<NoiseModel>(
      job.options.potential.value_or(""), images.shape,
      job.own ? with_noise_levels(gaussian, job.own, some.slice(0, 0, 3))
              : make_multiscale(gaussian, images.shape, std::ssize(classes), generator));
  model->labels = classes;
  return model;
}

void train_energy(ImageRun& job, const ImageSet& images, NoiseModel& model) {
  auto& run = job.run;
  const auto& options = job.options;
  const auto labels = label_numbers(job, images, model.labels);
  model.label_shares =
      labels.bincount({}, std::ssize(model.labels) + 1).slice(0, 1) / labels.numel();
  if (model.labels.size() > 1 && classes_look_alike(images.training, labels))
    model.summary.notices.emplace_back(
        "labels_unrelated",
        "The classes look no different from each other. Check that the `labels` are those of these "
        "images, and in their order.");
  run.reporter.report_notices(model.summary.notices);
  const auto batch = options.batch.value_or(kBatch);
  const double rate = options.learning_rate.value_or(kLearningRate);
  run.ranks.require_enough(batch, "images in a batch");
  model.settings.update({{"objective", options.objective.value_or(defaults::kObjective)},
                         {"batch", batch},
                         {"learning_rate", rate}});
  auto identity = model.settings;
  identity.update(
      {{"potential", model.name},
       {"shapes", parameter_shapes(*model.potential)},
       {"labels", hash_rows(labels.to(at::kDouble).unsqueeze(0), 0).item<std::int64_t>()}});
  run.checkpoint.claim(identity, {"images"}, images.hashes());
  const auto buffers = model.potential->named_buffers().pairs();
  run.checkpoint.keep("base", {buffers.begin(), buffers.end()});

  model.potential->to(run.device);
  auto own_generator = on_host(run.local_generator());
  NoiseObjective objective(model, images, labels, run.ranks.each(batch),
                           options.objective != "denoising", own_generator);
  const auto schedule = options.steps ? Schedule(*options.steps, /*patience=*/0)
                                      : Schedule(options.time_limit ? kMostSteps : kUsualSteps,
                                                 kPatience, kSmallestGain);
  run.train(objective,
            {.learning_rate = rate,
             .schedule = schedule.cooling_for(kCoolingShare),
             .tolerated_fall = kToleratedFall,
             .finishing_steps = kFinishingSteps,
             .kernel_pace = kKernelPace},
            model.summary);
  // Few images may overfit before the chains have begun.
  if (!objective.had_contrasted_by(model.summary.best_step))
    model.settings["objective"] = "denoising";
  model.freeze();
}

void assess(ImageRun& job, const ImageSet& images, NoiseModel& model) {
  auto& run = job.run;
  run.reporter.report({.stage = "checking the samples"});
  const auto some = [&](const std::vector<Tensor>& all, std::int64_t values) {
    const auto most = std::max<std::int64_t>(
        kFewestImages, run.deadline.affords(values, values / 16) / all[0].numel());
    return std::span(all).first(std::min<std::size_t>(all.size(), most));
  };
  const auto held_out = some(images.held_out, kJudgedValues);
  model.calibrate(some(images.training, kJudgedValues / 2), held_out, run.generator);

  const auto clean = as_images(
      images.crops(images.held_out, 2 * kBatch, /*turned=*/false, run.generator), images.shape);
  const auto noisy = NoiseModel::at_noise(
      clean + kReportedNoise * at::randn(clean.sizes(), run.generator), kReportedNoise);
  model.summary.denoising = {.noise = kReportedNoise,
                             .noisy_psnr = psnr(noisy.x, clean),
                             .psnr = psnr(model.clean_mean(noisy), clean)};
  if (!run.reporter.is_stopped() && !model.energy->gaussian().is_local())
    model.summary.checks = check_samples(model, images, run.deadline, run.generator);
}

}  // namespace

std::shared_ptr<ImageModel> train_with_noise(ImageRun& job, bool is_local) {
  const auto& crop = job.options.crop;
  const auto images = is_local
                          ? ImageSet(job.images, crop.value_or(kCrop), !crop, job.run.generator)
                          : ImageSet(job.images, job.run.generator);
  if (!is_local && std::ssize(job.images) < kFewestImages)
    throw bad_input(
        "a model of whole images needs {} of them at least, and there are {}. Add more, or use "
        "`potential = pooled`.",
        kFewestImages, job.images.size());
  const auto model = make_model(job, images, is_local);
  job.introduce(*model, images);
  if (is_local) model->settings["crop"] = images.shape[1];
  job.continue_from_earlier(*model);
  train_energy(job, images, *model);
  assess(job, images, *model);
  model->potential->to(at::kCPU);
  return model;
}

}  // namespace ergon
