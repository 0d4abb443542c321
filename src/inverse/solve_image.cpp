#include "core/limits.hpp"
#include "image/model.hpp"
#include "inverse/solver.hpp"
#include "sampling/tempering.hpp"

namespace ergon {
namespace {

// What an operator loses leaves errors like those of strong noise, and wants its weight.
constexpr double kOperatorNoise = 0.1;
constexpr std::int64_t kStartingSteps = 40;
constexpr double kLeastCoverage = 0.85;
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
void check_scale(const InverseProblem& problem, const Tensor& observed, const Misfit& misfit,
                 const ImageShape& shape) {
  const double top = scalar(observed.nan_to_num(0).abs().max());
  double white = 1;
  if (problem.forward)
    white = std::max(1.0, scalar(problem.forward(at::ones({1, shape[0], shape[1], shape[2]}))
                                     .nan_to_num(0)
                                     .abs()
                                     .max()));
  if (top > kBrightestPixel * white + 6 * std::min(misfit.typical_noise(), white))
    throw bad_input(
        "the observation has values up to {:g}, but images run from 0 to 1. Divide it and the "
        "noise by 255, or by their full scale.",
        top);
  if (misfit.typical_noise() >= white)
    throw bad_input(
        "a noise of {0:g} would drown an image, whose values run from 0 to 1. For {0:g} out of "
        "255, give {1:.4g}.",
        misfit.typical_noise(), misfit.typical_noise() / 255);
}

class ImageSolver {
 public:
  ImageSolver(const ImageModel& model, const InverseProblem& problem, const SolveOptions& options)
      : model_(&model),
        options_(&options),
        shape_(unknown_shape(problem)),
        prior_(model.target(shape_)),
        observed_(problem.observed.detach().to(at::kCPU, at::kFloat).unsqueeze(0)),
        misfit_(problem, observed_, at::full(shape_, 0.5)),
        is_denoising_(!problem.forward && !observed_.isnan().any().item<bool>()) {
    check_scale(problem, observed_, misfit_, shape_);
    if (options.posterior && model.settings.value("objective", "") == "map" &&
        model.coverage < kLeastCoverage)
      solution_.notices.emplace_back(
          "intervals_uncalibrated",
          "This prior's intervals were not calibrated, or fell short on held-out crops, so they "
          "may be "
          "too narrow. Train it to the end, or with `objective = contrastive`.");
    if (shape_[0] != model.channels && !model.potential->parameters().empty())
      solution_.notices.emplace_back(
          "grey_prior",
          "The prior is of grey images, so each colour is restored by itself. One trained on "
          "colour would do better.");
  }

  Solution solve() {
    const double fitted =
        model_->map_weight(std::hypot(misfit_.typical_noise(), is_denoising_ ? 0 : kOperatorNoise));
    solution_.prior_weight = options_->prior_weight.value_or(options_->posterior ? 1 : fitted);
    auto settings = as_chosen({}, *options_);
    settings.go_on = [&](std::int64_t step, double objective) {
      return tell({.stage = "solving", .done = step, .objective = objective});
    };
    const auto map = minimise(
        PosteriorTarget(*prior_, options_->posterior ? fitted : solution_.prior_weight, misfit_),
        start(), settings);
    solution_.estimate = map.x;
    solution_.steps = map.steps;
    solution_.stop_reason = map.stop_reason;
    solution_.objective = scalar(map.energy);
    if (options_->posterior && std::isfinite(solution_.objective))
      sample({.position = map.x.repeat({kChains, 1})});

    solution_.misfit = misfit_.mean_square(solution_.estimate);
    for (auto* part :
         {&solution_.estimate, &solution_.deviation, &solution_.low, &solution_.high}) {
      if (part->defined()) *part = part->reshape(shape_);
    }
    judge(solution_);
    return solution_;
  }

 private:
  [[nodiscard]] bool tell(const Progress& progress) const {
    return !options_->progress || options_->progress(progress);
  }

  /// The energy is not convex, so gaps are first filled smoothly.
  [[nodiscard]] Tensor start() const {
    if (is_denoising_) return observed_.reshape({1, -1});
    const auto smoothness = ImagePrior::fixed("tikhonov");
    const auto target = smoothness.stored().target(shape_);
    return minimise(PosteriorTarget(*target, 1, misfit_), at::full(shape_, 0.5).view({1, -1}),
                    {.most_steps = kStartingSteps, .first_move = 0.1})
        .x;
  }

  void sample(ChainState state) {
    const PosteriorTarget target(*prior_, solution_.prior_weight, misfit_);
    const auto name = options_->sampler.value_or(defaults::kImageSampler);
    const SamplerSettings settings{
        .steps = kPathSteps,
        .scale = std::min(ImageModel::kSamplerScale, 2 * misfit_.typical_noise()),
        .warm_up = name == kNuts || name == kTempered ? kLongWarmUp : kWarmUp,
        .reference = round_gaussian(state.position[0], ImageModel::kPixelSpread)};
    const auto sampler = make_image_sampler(name, settings);
    auto generator = seeded_generator(options_->seed);
    const auto count = options_->draws.value_or(defaults::kImageDraws);
    Draws draws(1, count, kMostDrawValues);
    for (auto i = -settings.warm_up; i < count; ++i) {
      const auto info = sampler->step(target, state, generator);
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
  const SolveOptions* options_;
  ImageShape shape_;
  std::unique_ptr<Target> prior_;
  Tensor observed_;
  Misfit misfit_;
  bool is_denoising_;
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
