#include "image/training.hpp"

#include "archive/script_potential.hpp"
#include "ergon/image.hpp"
#include "legacy/checkpoints.hpp"
#include "legacy/models.hpp"
#include "training/checks.hpp"
#include "training/own_potential.hpp"

namespace ergon {
namespace {

/// The first option that is set and has no meaning for an energy with noise levels, if there is
/// one.
std::optional<std::string> plain_option(const TrainOptions& options) {
  if (options.objective && options.objective != "contrastive" && options.objective != "denoising")
    return "objective = " + *options.objective;
  for (const auto& [name, is_set] : {std::pair("noise", options.noise.has_value()),
                                     std::pair("sampler", options.sampler.has_value()),
                                     std::pair("chain_steps", options.chain_steps.has_value()),
                                     std::pair("step_size", options.step_size.has_value())}) {
    if (is_set) return name;
  }
  return std::nullopt;
}

/// Its potential becomes the run's.
Archive read_earlier(TrainOptions& options, bool is_own, std::int64_t channels) {
  auto archive = read_archive(read_file(options.init, kLargestModelBytes), options.init);
  if (archive.description.value("kind", "") != "image")
    throw bad_input("`init` is {}, which is not a prior over images.", options.init);
  upgrade(archive);
  const auto& architecture = archive.description.at("architecture");
  const std::string name = architecture.at("potential");
  if (name == kScriptPotential && !is_own)
    throw bad_input(
        "{} has a potential of your own. To continue it, give that as `potential` again.",
        options.init);
  if (name != (is_own ? std::string(kScriptPotential) : options.potential.value_or(name)))
    throw bad_input("`init` continues the potential of {}, which is {}. Leave `potential` out.",
                    options.init, name);
  if (architecture.at("channels") != channels)
    throw bad_input("{} is of {} images, and these are not.", options.init,
                    channels == 1 ? "colour" : "grey");
  options.potential = name;
  if (const auto& settings = archive.description.at("settings");
      !options.crop && has_noise_levels(archive) && settings.contains("crop"))
    options.crop = settings.at("crop");
  return archive;
}

ImagePrior train_prior(std::span<const Tensor> images, std::shared_ptr<Potential> own,
                       const TrainOptions& given) {
  TrainingRun run(given);
  refuse_unused(given, Job::images);
  require_images(images);
  auto options = with_earlier_defaults(run.checkpoint, given);
  ImageRun job{
      .run = run, .options = options, .images = images, .own = std::move(own), .earlier = {}};
  if (!options.init.empty())
    job.earlier = read_earlier(options, job.own != nullptr, images[0].size(0));

  const auto plain = plain_option(options);
  const bool is_whole =
      !options.crop && (!options.labels.empty() || job.earlier || are_of_one_kind(images));
  bool has_levels = false;
  if (job.own) {
    const auto example = images[0].detach().to(at::kCPU, at::kFloat).unsqueeze(0);
    has_levels = takes_context(*job.own, example) ||
                 (job.earlier ? has_noise_levels(*job.earlier)
                              : is_whole && !plain && !options.objective &&
                                    run.checkpoint.began_at() == kFormatVersion);
    options.potential = kScriptPotential;
  } else {
    if (!options.potential)
      options.potential = (is_whole && !plain) || !options.labels.empty()
                              ? defaults::kWholeImagePotential
                              : defaults::kImagePotential;
    has_levels = options.potential == defaults::kWholeImagePotential;
  }
  if (!options.labels.empty() && options.potential != defaults::kWholeImagePotential)
    throw bad_input(
        "`labels` are for `potential = multiscale`, and no other potential takes them.");
  if (!has_levels) return ImagePrior(train_plain(job));
  if (plain)
    throw bad_input(
        "`{}` has no use for an energy with noise levels, which trains by a method of its own. "
        "Leave it out.",
        *plain);
  if (options.crop && !job.own)
    throw bad_input("multiscale models whole images, so it takes no `crop`.");
  return ImagePrior(train_with_noise(job, job.own && !is_whole));
}

}  // namespace

void ImageRun::introduce(ImageModel& model, const ImageSet& set) {
  model.summary.training_rows = std::ssize(set.training);
  model.summary.validation_rows = std::ssize(set.held_out);
  run.reporter.report_notices(model.summary.notices = set.notices);
  model.settings = run.settings;
  if (earlier) model.settings["init"] = std::filesystem::path(options.init).filename().string();
}

void ImageRun::continue_from_earlier(const ImageModel& model) const {
  if (!earlier) return;
  for (const auto& [name, tensor] : tensors_of(*model.potential)) {
    // A file of format 2 has a user's tensors with nothing round them.
    const bool is_bare =
        name.starts_with("own.") && earlier->description.at("format_version") < kFormatVersion;
    const auto old = earlier->tensors.find("potential." + name.substr(is_bare ? 4 : 0));
    if (old == earlier->tensors.end() || !old->second.is_same_size(tensor))
      throw bad_input(
          "{} has another potential than this, or is of images of another size, so `init` cannot "
          "continue it.",
          options.init);
    tensor.detach().copy_(old->second);
  }
}

ImagePrior train_on_images(std::span<const Tensor> images, const TrainOptions& options) {
  const AutogradScope autograd;
  return train_prior(images, nullptr, options);
}

ImagePrior train_on_images(std::span<const Tensor> images, std::shared_ptr<Potential> potential,
                           const TrainOptions& options) {
  const AutogradScope autograd;
  return train_prior(images, adopt(std::move(potential)), options);
}

}  // namespace ergon
