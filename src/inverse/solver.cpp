#include "inverse/solver.hpp"

#include "core/errors.hpp"
#include "inference/diagnostics.hpp"
#include "sampling/sampler.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kWatchedValues = 256;
constexpr double kMixedRHat = 1.1;
constexpr double kWorstMisfit = 4;

}  // namespace

void check_solve(const SolveOptions& options) {
  if (options.prior_weight && (*options.prior_weight <= 0 || !std::isfinite(*options.prior_weight)))
    throw bad_input("`prior_weight` is {}, but it must be finite and above 0.",
                    *options.prior_weight);
  check_options(options);
  if (std::isnan(options.level) || options.level <= 0 || options.level >= 1)
    throw bad_input("the level is {}, but it must be between 0 and 1.", options.level);
  if (!options.posterior && (options.draws || options.sampler))
    throw bad_input("a sampler and draws are for the posterior. Ask for it too.");
  if (options.sampler && options.sampler != defaults::kImagePosteriorSampler)
    make_sampler(*options.sampler, {});
}

MinimiserSettings as_chosen(MinimiserSettings settings, const SolveOptions& options) {
  if (options.method == "gradient") settings.memory = 0;
  settings.most_steps = options.steps;
  return settings;
}

void Draws::add(const Tensor& x, const Tensor& energy) {
  const auto draws = x.view({-1, problems_, x.size(1)});
  if (watched_.empty()) {
    origin_ = draws[0].clone();
    sums_ = at::zeros_like(origin_);
    squares_ = at::zeros_like(origin_);
  }
  const auto offsets = draws - origin_;
  sums_ += offsets.sum(0);
  squares_ += offsets.square().sum(0);
  if (std::ssize(watched_) % (1 + planned_ * x.numel() / most_values_) == 0) kept_.push_back(draws);
  const auto some = at::linspace(0, x.size(1) - 1, std::min(x.size(1), kWatchedValues), at::kDouble)
                        .round()
                        .to(at::kLong);
  watched_.push_back(at::cat({draws.index_select(2, some), energy.view({-1, problems_, 1})}, 2)
                         .flatten(1)
                         .to(at::kDouble));
}

void Draws::summarise(double level, Solution& solution) const {
  auto watched = at::stack(watched_);
  auto& chains = solution.chains;
  chains.draws = watched.size(0) * watched.size(1);
  const auto count = static_cast<double>(chains.draws);
  solution.estimate = origin_ + sums_ / count;
  solution.deviation = ((squares_ - sums_.square() / count) / (count - 1)).clamp_min(0).sqrt();
  solution.draws = at::cat(kept_);

  // With n draws, the k-th has on average k / (n + 1) of the probability below it.
  const auto kept = static_cast<double>(solution.draws.size(0));
  const double tail = std::clamp(((1 - level) / 2 * (kept + 1) - 1) / (kept - 1), 0.0, 0.5);
  if (level > (kept - 1) / (kept + 1) + 1e-9)
    solution.notices.emplace_back("few_draws",
                                  fmt::format("The intervals hold only {:.1f}%, which is all that "
                                              "{} draws can show. Take more `draws`.",
                                              100 * (kept - 1) / (kept + 1), kept));
  std::vector<Tensor> ends;
  for (const auto& block :
       solution.draws.flatten(1).split(1 + (1 << 22) / solution.draws.size(0), 1))
    ends.push_back(block.quantile(at::tensor({tail, 1 - tail}).to(block.dtype()), 0));
  const auto interval = at::cat(ends, 1).view({2, problems_, -1});
  solution.low = interval[0];
  solution.high = interval[1];

  // A constant column says nothing of the chains, unless all are constant.
  const auto moves = solution.deviation.sum(1).repeat_interleave(watched.size(2) / problems_) > 0;
  watched = watched.index_select(
      2, ((watched.amax({0, 1}) > watched.amin({0, 1})) | ~moves).nonzero().flatten());
  measure_mixing(watched, chains);
  // Annealed draws start afresh, so a high R-hat among so few is chance.
  chains.mixed = solution.annealed || chains.rank_r_hat < kMixedRHat;
}

void judge(Solution& solution) {
  if (!std::isfinite(solution.objective) || !solution.estimate.isfinite().all().item<bool>())
    throw run_failed(
        "the objective is not finite. Check the operator, and the scale of the noise.");
  auto& notices = solution.notices;
  if (solution.stop_reason == StopReason::step_limit &&
      (solution.chains.draws == 0 || solution.annealed))
    notices.emplace_back("step_limit", "The steps ran out before the MAP was reached. Allow more.");
  if (solution.misfit > kWorstMisfit)
    notices.emplace_back(
        "large_residuals",
        fmt::format("The residuals are {:.3g} times the noise. The noise may be larger, or the "
                    "operator another.",
                    std::sqrt(solution.misfit)));
  const auto& chains = solution.chains;
  if (chains.draws > 0 && !chains.mixed)
    notices.emplace_back(
        "not_mixed",
        fmt::format("The chains have not mixed (R-hat is up to {:.3g}), so the mean and the "
                    "intervals are rough. Take more draws{}.",
                    chains.rank_r_hat,
                    chains.swap_rates.empty() && solution.estimate.dim() == 2
                        ? ", or for several modes try `sampler = tempered`"
                        : ""));
  std::ranges::copy(sampler_doubts(chains), std::back_inserter(notices));
}

}  // namespace ergon
