#include "rows/table/resolved_options.hpp"

#include "archive/script_potential.hpp"
#include "rows/fit.hpp"
#include "training/checks.hpp"

namespace ergon {
namespace {

/// With fewer, chains lag behind the modes' weights, which then swing ever wider.
constexpr std::int64_t kJumpsWithoutBase = 8;

/// PyTorch starts a network nearly linear. Over a good base, it then takes hundreds of long steps
/// to find anything to learn.
PotentialKind own_kind(bool is_over_base) {
  return is_over_base ? PotentialKind{.name = kScriptPotential,
                                      .starts_at_base = true,
                                      .learning_rate = 0.012}
                      : PotentialKind{.name = kScriptPotential, .preprocess = "whiten"};
}

/// Langevin steps cannot cross between separate modes, so chains jump. Someone who names a sampler
/// for a built-in potential with no base gets that sampler alone.
std::int64_t usual_jumps(const PotentialKind& kind, const BaseKind& base,
                         const TrainOptions& options) {
  if (kind.starts_at_base) return base.jumps;
  const bool jumps = kind.name == kScriptPotential || (!kind.has_one_mode && !options.sampler);
  return jumps ? kJumpsWithoutBase : 0;
}

}  // namespace

ResolvedOptions::ResolvedOptions(const TrainOptions& options, bool own_potential)
    : kind(own_potential ? own_kind(options.over_base)
                         : find_potential(options.potential.value_or(defaults::kPotential))),
      base(find_in(base_kinds(), options.base.value_or(defaults::kBase), "base")),
      method{.loss = loss_for_rows(options),
             .loss_settings = {.batch = options.batch.value_or(defaults::kBatch),
                               .noise = options.noise.value_or(defaults::kNoise)},
             .sampler = std::string(
                 find_in(sampler_kinds(), options.sampler.value_or(defaults::kSampler), "sampler")
                     .name),
             .sampler_settings = {.step_size = options.step_size, .adaptive = !options.step_size},
             .learning_rate = options.learning_rate.value_or(kind.learning_rate)},
      preprocess(options.preprocess.value_or(std::string(kind.preprocess))),
      has_own_units(own_potential && !options.over_base && !options.preprocess),
      jumps(options.jumps.value_or(
          method.loss.chains == Chains::at_data ? 0 : usual_jumps(kind, base, options))) {
  // Without jumps or tempering, Langevin steps have all of the mixing to do.
  method.sampler_settings.steps =
      options.chain_steps.value_or(jumps > 0 || method.sampler == kTempered ? 3 : 12);
  chooses_base = !options.base && kind.name == defaults::kPotential && allows_levels() &&
                 method.sampler != kTempered;
  Ranks(options.team).require_enough(method.loss_settings.batch, "rows in a batch");
  if (kind.takes_hidden) {
    hidden = options.hidden.empty()
                 ? std::vector(defaults::kHidden.begin(), defaults::kHidden.end())
                 : options.hidden;
  } else if (!options.hidden.empty()) {
    notices.emplace_back("option_unused",
                         "The hidden layers are not used: this potential takes no widths.");
  }

  if (has_base()) return;
  base = find_in(base_kinds(), "gaussian", "base");
  if (options.base)
    notices.emplace_back(
        "option_unused",
        "The base is not used: this potential has none, and its chains make no jumps.");
}

TrainerSettings ResolvedOptions::plan(const TrainOptions& options, std::int64_t training_rows,
                                      const Layout& layout) const {
  // From so few rows a network could only learn them by heart.
  if (!options.steps && only_corrects() && training_rows < 2 * layout.width())
    return {.schedule = Schedule(0, /*patience=*/0)};
  // Without a flexible base under it, the potential has all of the density to learn. A user's may
  // start slowly.
  const std::int64_t effort = only_corrects() && !options.over_base ? 1 : 3;
  const auto most_steps = options.time_limit
                              ? kMostSteps
                              : effort * std::clamp<std::int64_t>(training_rows / 4, 2000, 50000);
  // A likelihood's scale grows with the columns, and a step's cost with their square.
  const double smallest_gain =
      Schedule::kSmallestGain *
      std::pow(std::max(1.0, static_cast<double>(layout.continuous) / 16), 2);
  // Decay pulls a correction back to its base. Like a prior, it matters less with more rows.
  const double decay =
      std::min(1.0, 15000 / static_cast<double>(training_rows)) * (only_corrects() ? 0.1 : 0.01);
  TrainerSettings plan{
      .weight_decay = kind.takes_hidden && kind.starts_at_base ? decay : 0,
      .schedule = options.steps ? Schedule(*options.steps, /*patience=*/0)
                                : Schedule(most_steps, effort * (options.over_base ? 700 : 300),
                                           smallest_gain)};
  // Chains follow a change in a mode's weight late, so unless a base holds the weights, they swing
  // until the rate has cooled. The validation rows' own shares are too noisy to pick a step by.
  if (jumps > 0 ? !kind.starts_at_base : method.sampler == kTempered) {
    plan.schedule = plan.schedule.cooling_for(0.7);
    plan.tolerated_fall = 0.02;
  }
  return plan;
}

nlohmann::json ResolvedOptions::settings() const {
  auto all = method.settings();
  all.update({{"base", has_base() && !chooses_base ? nlohmann::json(base.name) : nlohmann::json()},
              {"preprocess", has_own_units ? nlohmann::json() : nlohmann::json(preprocess)},
              {"jumps", jumps}});
  return all;
}

bool takes_levels(const TrainOptions& options, bool own_potential) {
  if (!options.time.empty() || !options.targets.empty()) return true;
  return ResolvedOptions(options, own_potential).allows_levels();
}

}  // namespace ergon
