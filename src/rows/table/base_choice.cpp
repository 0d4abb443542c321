#include "rows/table/base_choice.hpp"

#include "density/autoregressive/base.hpp"
#include "density/mixture_em.hpp"
#include "rows/table/base_fit.hpp"

namespace ergon {
namespace {

/// Of the proposal, so that it also covers a model that is smoother than the data.
constexpr double kGaussianShare = 0.1;
/// Of a time limit.
constexpr double kBaseShare = 0.25;
constexpr double kNetworksShare = 0.6;  // Of what the mixture left.

FitReport report_until(TrainingRun& run, const Deadline& deadline, std::string_view stage) {
  return [&run, deadline, stage](std::int64_t done, std::int64_t total) {
    if (run.reporter.should_continue({.stage = stage, .done = done, .total = total}))
      return !run.ranks.any(deadline.seconds_left() <= 0);
    // A base that was cut short must not be resumed from, or the run would not repeat.
    run.checkpoint.disable();
    return false;
  };
}

/// From the checkpoint, or else fitted and left with it.
MixtureParameters obtain_mixture(TrainingRun& run, const PreparedData& data, Generator generator) {
  const auto& layout = data.schema->layout();
  auto mixture = MixtureParameters::standard_normal(layout.continuous, layout.groups);
  if (!run.checkpoint.is_open())
    mixture = fit_base_mixture(
        data, generator,
        report_until(run, run.deadline.after_share(kBaseShare), "fitting the base"), run.ranks);
  run.checkpoint.keep("mixture", {{"weights", mixture.weights},
                                  {"means", mixture.means},
                                  {"covariances", mixture.covariances}});
  if (layout.has_levels()) run.checkpoint.keep("mixture", {{"chances", mixture.chances}});
  return mixture;
}

/// Null unless the options ask for networks, or leave the choice and they gain enough. They are
/// left with the checkpoint, as the mixture is.
std::shared_ptr<Density> obtain_networks(TrainingRun& run, const ResolvedOptions& options,
                                         const PreparedData& data, const MixtureParameters& mixture,
                                         Generator generator) {
  if (!options.chooses_base && options.base.name != AutoregressiveBase::kName) return nullptr;
  const auto& layout = data.schema->layout();
  std::shared_ptr<Density> base;
  if (!run.checkpoint.is_open() &&
      (!options.chooses_base ||
       (suits_autoregression(layout, data.training.z.size(0)) && run.reporter.should_continue()))) {
    auto inputs = base_inputs(data, mixture, std::move(generator));
    inputs.may_decline = options.chooses_base;
    inputs.ranks = run.ranks;
    inputs.deadline = run.deadline.after_share(kNetworksShare);
    inputs.report = report_until(run, inputs.deadline, "fitting the columns' networks");
    base = fit_autoregressive(inputs);
  }
  if (run.checkpoint.kept("has_networks", base != nullptr) == false) return nullptr;
  if (!base) base = make_base(AutoregressiveBase::kName, layout);
  run.checkpoint.keep("base", tensors_of(*base));
  return base;
}

}  // namespace

ChosenBase choose_base(RowFit& fit, const ResolvedOptions& options, const PreparedData& data,
                       Summary& summary) {
  constexpr auto kNetworks = AutoregressiveBase::kName;
  const auto& layout = data.schema->layout();
  // The fits have generators of their own, so that a resumed run can skip one.
  const auto seed = child_seed(fit.run.generator);
  auto mixture = fit.start.blended(obtain_mixture(fit.run, data, seeded_generator(seed)), data);
  const auto plain_base = [&] {
    return options.base.fit({.rows = base_rows(data),
                             .mixture = std::make_shared<GaussianMixture>(mixture),
                             .generator = seeded_generator(seed)});
  };
  auto base = obtain_networks(fit.run, options, data, mixture, seeded_generator(seed));
  summary.baseline = base ? kNetworks : options.base.name;
  if (!base) base = plain_base();

  const bool continues = fit.start.continues(data, *base, summary.notices);
  if (continues && options.kind.starts_at_base) {
    // Only its shape matters, since the old weights replace its tensors.
    mixture = fit.start.old_mixture();
    const bool had_networks = fit.start.table->summary.baseline == kNetworks;
    if (!fit.options().base) summary.baseline = had_networks ? kNetworks : options.base.name;
    if (summary.baseline != kNetworks) {
      base = plain_base();
    } else if (had_networks) {
      base = make_base(kNetworks, layout);
    }
    return {.base = base, .proposal = mixture, .continues = true};
  }
  // The sampler knows nothing of these, so only a model that keeps to the mixture may have them.
  if (options.only_corrects() && !continues) {
    const auto pairs = LevelPrior(base_rows(data), layout).learnt_exclusions(mixture);
    data.schema->exclude(base->includes_mixture() ? pairs.slice(1, 0, 0) : pairs);
  }
  if (mixture.weights.size(0) > 1)
    mixture = blend(mixture, fit_gaussian(base_rows(data), layout.groups), kGaussianShare);
  return {.base = base, .proposal = mixture, .continues = continues};
}

}  // namespace ergon
