#include "core/limits.hpp"
#include "image/plain_model.hpp"
#include "inverse/annealing.hpp"
#include "inverse/solver.hpp"
#include "sampling/tempering.hpp"

namespace ergon {
namespace {

// What an operator loses leaves errors like those of strong noise, and wants its weight.
constexpr double kOperatorNoise = 0.1;
constexpr double kDarkest = 1.0 / 255;
constexpr std::int64_t kStartingSteps = 40;
constexpr std::int64_t kRoundsForAMean = 2;
constexpr double kMostUsualRounds = 100;
constexpr std::int64_t kValuesAtOnce = 1 << 15;
constexpr std::int64_t kChains = 4;
constexpr std::int64_t kWarmUp = 20;
constexpr std::int64_t kPathSteps = 24;

ImageShape unknown_shape(const InverseProblem& problem) {
  auto shape = problem.shape.empty() ? problem.observed.sizes().vec() : problem.shape;
  if (shape.size() == 2) shape.insert(shape.begin(), 1);
  if (shape.size() != 3 || (shape[0] != 1 && shape[0] != 3) || std::ranges::min(shape) < 1)
    throw bad_input(
        "the unknown image would be {}, but it must be [C, H, W] with 1 or 3 channels. Give its "
        "shape.",
        c10::str(at::IntArrayRef(shape)));
  if (shape[1] > kMostPixels / shape[2])
    throw bad_input("the unknown image has more than the limit of {} pixels.", kMostPixels);
  return {shape[0], shape[1], shape[2]};
}

/// Measurements through an operator may have any scale, so they are judged by their own.
void check_scale(const Misfit& misfit, const ImageShape& shape, bool counts) {
  const double top = misfit.largest_observed();
  const double white = std::max(1.0, misfit.largest_from(at::ones(shape).view({1, -1})));
  const bool is_too_bright =
      top > kBrightestPixel * white + 6 * std::min(misfit.typical_noise(), white);
  if (is_too_bright && counts)
    throw bad_input(
        "the counts reach {:g} times the peak, but images run from 0 to 1. The peak is the mean "
        "count for white.",
        top);
  if (is_too_bright)
    throw bad_input(
        "the observation has values up to {:g}, but images run from 0 to 1. Divide it and the "
        "noise by 255, or by their full scale.",
        top);
  if (misfit.typical_noise() >= white && !counts)
    throw bad_input(
        "a noise of {0:g} would drown an image, whose values run from 0 to 1. For {0:g} out of "
        "255, give {1:.4g}.",
        misfit.typical_noise(), misfit.typical_noise() / 255);
}

/// A dark image on too large a scale can still measure less than a white one does.
void check_brightness(const Tensor& smooth) {
  if (const double top = scalar(smooth.max()); top > 2 * kBrightestPixel)
    throw bad_input(
        "the observation is of an image that reaches about {:.3g}, but images run from 0 to 1. "
        "Divide it and the noise by their full scale. A spectrum must be orthonormal.",
        top);
}

class ImageSolver {
 public:
  ImageSolver(const ImageModel& model, const InverseProblem& problem, const SolveOptions& options)
      : model_(&model),
        plain_(dynamic_cast<const PlainModel*>(&model)),
        options_(&options),
        shape_(unknown_shape(problem)),
        prior_(model.target(shape_)),
        misfit_(problem, problem.observed.unsqueeze(0), at::full(shape_, 0.5)),
        generator_(seeded_generator(options.seed)),
        noise_(misfit_.typical_noise() /
               std::max(1.0, misfit_.gain(at::full(shape_, 0.5).view({1, -1})))),
        is_denoising_(!problem.forward && !problem.observed.isnan().any().item<bool>()) {
    check_scale(misfit_, shape_, problem.peak.has_value());
    if (is_denoising_ && !problem.peak)
      noisy_ = problem.observed.detach().to(at::kCPU, at::kFloat).reshape({1, -1});
    solution_.annealed = options.sampler.value_or(defaults::kImagePosteriorSampler) ==
                             defaults::kImagePosteriorSampler &&
                         (options.posterior || plain_ == nullptr);
    if (plain_ == nullptr &&
        (!solution_.annealed || options.prior_weight || options.method != SolveOptions().method ||
         options.steps != SolveOptions().steps))
      throw bad_input(
          "an energy with noise levels is annealed as it is, so it takes no `sampler`, "
          "`prior_weight`, `method` or `steps`.");
    if (options.posterior && !solution_.annealed && model.settings.value("objective", "") == "map")
      solution_.notices.emplace_back("intervals_uncalibrated",
                                     "This prior was trained for its MAP, and is no density, so "
                                     "chains on it can go astray. Leave `sampler` out.");
    if (shape_[0] != model.channels && !model.potential->parameters().empty())
      solution_.notices.emplace_back(
          "grey_prior",
          "The prior is of grey images, so each colour is restored by itself. One trained on "
          "colour would do better.");
  }

  Solution solve() {
    const auto smooth = start();
    if (!is_denoising_) check_brightness(smooth);
    if (plain_ != nullptr) {
      solve_plain(smooth);
    } else {
      solution_.found_map = false;
      anneal(NoiseAnnealing{
          .model = dynamic_cast<const NoiseModel&>(*model_), .misfit = misfit_, .shape = shape_});
      solution_.objective = scalar(misfit_(solution_.estimate));
    }
    solution_.misfit = misfit_.mean_square(solution_.estimate);
    for (auto* part :
         {&solution_.estimate, &solution_.deviation, &solution_.low, &solution_.high}) {
      if (part->defined()) *part = part->reshape(shape_);
    }
    if (const double top = scalar(solution_.estimate.abs().max()); top > 0 && top < kDarkest)
      solution_.notices.emplace_back(
          "too_dark", fmt::format("The result reaches only {:.2g}, but images run from 0 to 1. "
                                  "Scale the observation and the noise up to that.",
                                  top));
    judge(solution_);
    return solution_;
  }

 private:
  [[nodiscard]] bool tell(const Progress& progress) const {
    return !options_->progress || options_->progress(progress);
  }

  void solve_plain(const Tensor& smooth) {
    const double lost = is_denoising_ ? noise_ : std::hypot(noise_, kOperatorNoise);
    const double fitted = plain_->map_weight(lost);
    // Chains need a density, and a Gaussian's MAP is its mean already.
    const bool is_density =
        options_->posterior && (!solution_.annealed || plain_->name == "tikhonov");
    auto weight = options_->prior_weight;
    if (!weight && is_density) weight = 1;
    solution_.prior_weight = weight.value_or(fitted);
    auto settings = as_chosen({}, *options_);
    settings.go_on = [&](std::int64_t step, double objective) {
      return tell({.stage = "solving", .done = step, .objective = objective});
    };
    const bool starts_chains = options_->posterior && !solution_.annealed;
    const auto map =
        minimise(PosteriorTarget(*prior_, starts_chains ? fitted : solution_.prior_weight, misfit_),
                 smooth, settings);
    solution_.estimate = map.x;
    solution_.steps = map.steps;
    solution_.stop_reason = map.stop_reason;
    solution_.objective = scalar(map.energy);
    if (!options_->posterior || !std::isfinite(solution_.objective)) return;
    if (starts_chains) {
      run_chains({.position = map.x.repeat({kChains, 1})});
      return;
    }
    const auto weight_at = [&](double noise) {
      return weight.value_or(plain_->map_weight(1 / std::hypot(1 / noise, 1 / lost)));
    };
    anneal(MapAnnealing{.prior = *prior_,
                        .misfit = misfit_,
                        .weight_at = weight_at,
                        .map = map.x,
                        .least_noise = std::clamp(noise_ / 2, 0.004, 0.03)});
  }

  void anneal(const Annealer& annealer) {
    // An interval needs a draw beyond each of its ends.
    const auto enough =
        std::llround(std::clamp<double>(std::ceil(2 / (1 - options_->level) / kChains),
                                        defaults::kAnnealedDraws, kMostUsualRounds));
    const auto count = options_->posterior ? options_->draws.value_or(enough) : kRoundsForAMean;
    const auto at_once =
        std::max<std::int64_t>(1, kValuesAtOnce / kChains / c10::multiply_integers(shape_));
    Draws draws(1, count, kMostDrawValues);
    std::int64_t done = 0;
    bool is_stopped = false;
    const auto keeps_going = [&] {
      is_stopped = !tell({.stage = "sampling", .done = done, .total = count});
      return !is_stopped;
    };
    while (done < count && !is_stopped) {
      const auto all = annealer(kChains * std::min(at_once, count - done), generator_, keeps_going);
      if (is_stopped && done > 0) break;
      for (const auto& some : all.split(kChains)) {
        draws.add(some, misfit_(some));
        ++done;
      }
    }
    if (is_stopped) solution_.stop_reason = StopReason::interrupted;
    draws.summarise(options_->posterior ? options_->level : 0, solution_);
    solution_.draws = as_images(solution_.draws, shape_);
    if (!options_->posterior)
      solution_.deviation = solution_.low = solution_.high = solution_.draws = Tensor();
  }

  /// The energy is not convex, so gaps are first filled smoothly.
  [[nodiscard]] Tensor start() const {
    if (noisy_.defined()) return noisy_;
    const auto smoothness = ImagePrior::fixed("tikhonov");
    const auto target = smoothness.stored().target(shape_);
    return minimise(PosteriorTarget(*target, 1, misfit_), at::full(shape_, 0.5).view({1, -1}),
                    {.most_steps = kStartingSteps, .first_move = 0.1})
        .x;
  }

  void run_chains(ChainState state) {
    const PosteriorTarget target(*prior_, solution_.prior_weight, misfit_);
    const auto name = options_->sampler.value_or(defaults::kImageSampler);
    const SamplerSettings settings{
        .steps = kPathSteps,
        .scale = std::min(PlainModel::kSamplerScale, 2 * noise_),
        .warm_up = name == kNuts || name == kTempered ? kLongWarmUp : kWarmUp,
        .reference = round_gaussian(state.position[0], PlainModel::kPixelSpread)};
    const auto sampler = make_image_sampler(name, settings);
    const auto count = options_->draws.value_or(defaults::kImageDraws);
    Draws draws(1, count, kMostDrawValues);
    for (auto i = -settings.warm_up; i < count; ++i) {
      const auto info = sampler->step(target, state, generator_);
      const bool goes_on = tell({.stage = "sampling",
                                 .done = i + settings.warm_up + 1,
                                 .total = count + settings.warm_up});
      if (i < 0) sampler->adapt(info);
      if (i >= 0)
        solution_.chains.acceptance +=
            (info.acceptance - solution_.chains.acceptance) / static_cast<double>(i + 1);
      if (i >= 0 || !goes_on) draws.add(state.position, target.energy(state.position));
      if (goes_on) continue;
      solution_.stop_reason = StopReason::interrupted;
      break;
    }
    solution_.chains.step_size = sampler->tuning().step_size;
    sampler->describe(solution_.chains);
    solution_.chains.tempered_log_z.reset();  // Neither term is normalised.
    draws.summarise(options_->level, solution_);
    solution_.draws = as_images(solution_.draws, shape_);
  }

  const ImageModel* model_;
  const PlainModel* plain_;  // The same, unless it has noise levels.
  const SolveOptions* options_;
  ImageShape shape_;
  std::unique_ptr<Target> prior_;
  Misfit misfit_;
  Generator generator_;
  double noise_;  // In the image's units, where the operator magnifies.
  bool is_denoising_;
  Tensor noisy_;  // The observation, if it is the image plus noise.
  Solution solution_;
};

}  // namespace

Solution solve(const ImagePrior& prior, const InverseProblem& problem,
               const SolveOptions& options) {
  check_solve(options);
  if (!problem.observed.defined() || problem.observed.numel() == 0)
    throw bad_input("the observation is empty.");
  const AutogradScope autograd;
  return ImageSolver(prior.stored(), problem, options).solve();
}

}  // namespace ergon
