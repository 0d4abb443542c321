#include "table/resolved_options.hpp"

#include <ATen/Parallel.h>

#include <nlohmann/json.hpp>

#include "archive/script_potential.hpp"
#include "archive/summary_json.hpp"
#include "core/catalogue.hpp"
#include "core/device.hpp"
#include "core/limits.hpp"
#include "training/checks.hpp"
#include "training/own_potential.hpp"

namespace ergon {
namespace {

struct BaseKind {
  std::string_view name;
  std::int64_t jumps = 0;  ///< More from a base whose jumps are seldom accepted.
};
constexpr std::array kBases{BaseKind{.name = "mixture", .jumps = 2},
                            BaseKind{.name = "gaussian", .jumps = 8}};

constexpr PotentialKind kOwnPotential{.name = kScriptPotential};

}  // namespace

ResolvedOptions::ResolvedOptions(const TrainOptions& options, at::IntArrayRef shape,
                                 bool own_potential)
    : kind(own_potential ? kOwnPotential : find_potential(options.potential.value_or("neural"))),
      loss(find_loss(options.objective.value_or("contrastive"))),
      loss_settings{.noise = options.noise.value_or(0.05)},
      columns(column_names(options.columns, shape, kMostColumns)),
      preprocess(options.preprocess.value_or(std::string(kind.preprocess))),
      base(find_in(kBases, options.base.value_or("mixture"), "base").name),
      sampler(options.sampler.value_or("mala")),
      sampler_settings{.step_size = options.step_size, .adaptive = !options.step_size},
      jumps(options.jumps.value_or((kind.starts_at_base || own_potential) &&
                                           loss.chains != Chains::at_data
                                       ? find_in(kBases, base, "base").jumps
                                       : 0)),
      batch(options.batch.value_or(LossSettings().batch)),
      learning_rate(options.learning_rate.value_or(kind.learning_rate)),
      steps(options.steps),
      seed(options.seed),
      ranks(options.team),
      device(find_device(options.device, ranks.rank())) {
  // Without jumps, Langevin steps have all of the mixing to do.
  sampler_settings.steps = options.chain_steps.value_or(jumps > 0 ? 3 : 12);
  check_training(options);
  ranks.require_enough(batch, "rows in a batch");
  loss_settings.batch = ranks.each(batch);
  if (options.noise && !loss.adds_noise)
    throw bad_input("the objective {} adds no noise to a table. Leave that unset.", loss.name);
  if (loss.is_for_images || options.crop)
    throw bad_input("crops and the objective map are for images, and this data is a table.");
  if (!options.hidden.empty()) check_hidden(options.hidden);
  if (kind.takes_hidden) {
    hidden = options.hidden.empty() ? std::vector<std::int64_t>{128, 128} : options.hidden;
  } else if (!options.hidden.empty()) {
    notices.emplace_back("The hidden layers are not used: this potential takes no widths.");
  }
  if (options.base && !has_base())
    notices.emplace_back(
        "The base is not used: this potential has none, and its chains make no jumps.");
  require_within<std::int64_t>("the number of jumps", jumps, 0, 100);
  if (options.time_limit) time_limit = options.time_limit->count();
}

TrainerSettings ResolvedOptions::trainer_settings(std::int64_t training_rows,
                                                  const Deadline& deadline) const {
  // Without a mixture under it, the potential has all of the density to learn.
  const std::int64_t effort = corrects_mixture() ? 1 : 3;
  const auto most_steps =
      time_limit ? kMostSteps : effort * std::clamp<std::int64_t>(training_rows / 4, 2000, 50000);
  // A likelihood's scale grows with the columns, and a step's cost with their square.
  const double smallest_gain = Schedule::kSmallestGain *
                               std::pow(std::max(1.0, static_cast<double>(columns.size()) / 16), 2);
  // Decay pulls a correction back to its base. Like a prior, it matters less with more rows.
  const double decay =
      std::min(1.0, 15000 / static_cast<double>(training_rows)) * (corrects_mixture() ? 0.1 : 0.01);
  return {.learning_rate = learning_rate,
          .weight_decay = kind.takes_hidden && kind.starts_at_base ? decay : 0,
          .schedule = steps ? Schedule(*steps, /*patience=*/0)
                            : Schedule(most_steps, effort * 300, smallest_gain),
          .deadline = deadline,
          .ranks = ranks};
}

nlohmann::json ResolvedOptions::settings() const {
  return {{"base", has_base() ? nlohmann::json(base) : nlohmann::json()},
          {"preprocess", preprocess},
          {"objective", loss.name},
          {"noise", loss.adds_noise ? nlohmann::json(loss_settings.noise) : nlohmann::json()},
          {"sampler", sampler},
          {"chain_steps", sampler_settings.steps},
          {"step_size", or_null(sampler_settings.step_size)},
          {"jumps", jumps},
          {"batch", batch},
          {"learning_rate", learning_rate},
          {"steps", or_null(steps)},
          {"time_limit", or_null(time_limit)},
          {"seed", seed},
          {"threads", at::get_num_threads()},
          {"ranks", ranks.size()},
          {"device", device.str()}};
}

nlohmann::json ResolvedOptions::identity(const Potential* own) const {
  auto all = settings();
  all.update({{"potential", kind.name}, {"hidden", hidden}});
  if (own != nullptr) all["shapes"] = parameter_shapes(*own);
  return all;
}

std::vector<std::string> base_names() { return names_in(kBases); }

}  // namespace ergon
