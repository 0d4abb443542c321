#include "ergon/train.hpp"

#include "archive/script_potential.hpp"
#include "core/hash.hpp"
#include "density/mixture_em.hpp"
#include "sampling/sampler.hpp"
#include "rows/table/assessment.hpp"
#include "rows/table/base_fit.hpp"
#include "rows/table/examples.hpp"
#include "rows/history/fit.hpp"
#include "rows/inputs/fit.hpp"
#include "rows/table/resolved_options.hpp"
#include "training/checks.hpp"
#include "training/own_potential.hpp"

namespace ergon {
namespace {

/// Of the proposal, so that it also covers a model that is smoother than the data.
constexpr double kGaussianShare = 0.1;
/// Of a time limit.
constexpr double kBaseShare = 0.25;
constexpr double kNormalisingShare = 0.5;  // Of what training left.
constexpr std::int64_t kCheckedDraws = 1000;
constexpr std::int64_t kHurriedReferences = 200;

/// From the checkpoint, or else fitted and left with it.
MixtureParameters obtain_mixture(TrainingRun& run, const PreparedData& data, Generator generator) {
  auto& kept = run.checkpoint.fitted = run.checkpoint.stored();
  std::erase_if(kept, [](const auto& entry) { return !entry.first.starts_with("mixture."); });
  const auto& groups = data.schema->layout().groups;
  if (!run.checkpoint.is_open()) {
    const Deadline deadline(kBaseShare * run.deadline.seconds_left());
    const auto report = [&](std::int64_t done, std::int64_t total) {
      if (run.reporter.should_continue({.stage = "fitting the base", .done = done, .total = total}))
        return !run.ranks.any(deadline.seconds_left() <= 0);
      // A mixture that was cut short must not be resumed from, or the run would not repeat.
      run.checkpoint.disable();
      return false;
    };
    const auto fitted = fit_base_mixture(data, generator, report, run.ranks);
    kept = {{"mixture.weights", fitted.weights},
            {"mixture.means", fitted.means},
            {"mixture.covariances", fitted.covariances}};
    if (!groups.empty()) kept["mixture.chances"] = fitted.chances;
  }
  return {.weights = kept.at("mixture.weights"),
          .means = kept.at("mixture.means"),
          .covariances = kept.at("mixture.covariances"),
          .chances = groups.empty() ? Tensor() : kept.at("mixture.chances"),
          .groups = groups};
}

std::unique_ptr<Sampler> training_sampler(const ResolvedOptions& options,
                                          const MixtureParameters& proposal,
                                          const std::shared_ptr<Density>& base) {
  auto settings = options.method.sampler_settings;
  settings.layout = proposal.layout();
  // From one broad Gaussian, chains took hundreds of updates to cross between narrow modes.
  if (options.method.sampler == kTempered)
    settings.reference = std::make_shared<GaussianMixture>(proposal);
  return with_jumps(make_sampler(options.method.sampler, settings), base, options.jumps);
}

/// Gives the chains at the weights that it leaves, on the CPU.
Tensor train_potential(TrainingRun& run, const ResolvedOptions& options,
                       const TrainerSettings& plan, const PreparedData& data, TableModel& model,
                       Density& base, Sampler& sampler) {
  auto& potential = *model.potential;
  auto& local = run.local_generator();
  potential.to(run.device);
  base.to(run.device);
  check_potential(potential, data.training.z.slice(0, 0, 3).to(run.device));
  const Completer completer(*model.proposal, data.schema->whitening(), at::kFloat);
  LikelihoodMonitor monitor(data, make_target(potential), *model.proposal, completer, run.ranks,
                            run.generator);
  const auto [first, end] = run.ranks.share(data.augmented.z.size(0));
  TableExamples examples(
      potential, std::move(monitor),
      Batches(data.augmented.slice(first, end), completer, child_seed(run.generator), run.device));
  const auto& method = options.method;
  const auto count = method.loss.chains == Chains::persistent
                         ? method.chain_batches() * run.ranks.each(method.loss_settings.batch)
                         : 1024;
  const auto start = options.has_base() ? base.draw(count, local)
                                        : at::randn({count, data.training.z.size(1)}, local,
                                                    at::device(run.device));
  auto chains = run.train(examples, method, sampler, start, plan, model.summary);
  potential.to(at::kCPU);
  base.to(at::kCPU);
  return chains;
}

/// The schema must be linear. `z` are some of its rows.
std::shared_ptr<Potential> in_own_units(std::shared_ptr<Potential> own, const Schema& schema,
                                        const Tensor& z) {
  const auto rows_at = [&](const Tensor& places) {
    return schema.y_to_x(schema.z_to_y(places.to(at::kDouble)), {}, /*snaps=*/false);
  };
  check_potential(*own, rows_at(z.slice(0, 0, 3)).to(device_of(*own), at::kFloat));
  const auto origin = rows_at(at::zeros_like(z.slice(0, 0, 1)));
  return ergon::in_own_units(std::move(own), origin, rows_at(at::eye(z.size(1))) - origin,
                             -schema.x_to_y(origin).offsets[0]);
}

/// Claims the checkpoint, and then prepares the rows as its run did.
PreparedData prepare(TrainingRun& run, const WarmStart& start, const ResolvedOptions& options,
                     const Potential* own) {
  const auto& rows = start.rows;
  const auto& given = start.options;
  Preparation how{.columns = column_specs(options.columns, given),
                  .preprocess = options.preprocess,
                  .allows_levels = options.allows_levels(),
                  .schema = start.table ? start.table->schema : nullptr};
  // A date's three coordinates have no one value to stand for them.
  for (auto& column : how.columns) column.is_date &= !options.has_own_units;
  if (!given.levels.empty())
    require_cells(rows.detach().to(at::kCPU, at::kDouble), options.columns, given.levels, "train");
  if (!given.weights.empty())
    how.weights = checked_weights(at::tensor(given.weights), rows.size(0));
  for (const auto& [name, values] :
       {std::pair("continuous", given.continuous), std::pair("bounds", given.bounds)}) {
    if (!values.empty()) run.settings[name] = values;
  }
  if (given.over_base) run.settings["over_base"] = true;
  auto identity = run.settings;
  identity.update({{"potential", options.kind.name}, {"hidden", options.hidden}});
  if (own != nullptr) identity["shapes"] = parameter_shapes(*own);
  if (!given.dates.empty()) identity["dates"] = given.dates;
  if (std::ranges::any_of(how.columns, &ColumnSpec::levels))
    identity["levels"] = std::ranges::count_if(how.columns, &ColumnSpec::levels);
  if (how.weights.defined())
    identity["weights"] = hash_rows(how.weights.unsqueeze(0), 0).item<std::int64_t>();
  if (!given.init.empty()) identity["init"] = start.checksum;
  run.checkpoint.claim(identity, options.columns, rows);
  if (!given.init.empty()) run.settings["init"] = given.init;

  how.as_version1 = run.checkpoint.began_at() == 1;
  // The clock must not change the preparation, which a checkpoint replays; nor may one rank's
  // signal.
  if (run.ranks.size() == 1 && !run.checkpoint.is_open())
    how.deadline.is_stopped = run.deadline.is_stopped;
  auto data = prepare_data(rows, how, run.generator);
  std::ranges::copy(options.notices, std::back_inserter(data.notices));
  std::ranges::copy(start.notices, std::back_inserter(data.notices));
  run.ranks.require_enough(data.training.z.size(0), "training rows");
  run.ranks.require_same(data.schema->is_linear() ? "linear" : "warped", "preprocessing");
  return data;
}

/// From trained weights to a normalised, calibrated and checked model. Each rank works alone.
void finish(TrainingRun& run, const Tensor& rows, const ResolvedOptions& options,
            const PreparedData& data, TableModel& model, const Density& base, Sampler& sampler,
            const Tensor& chains, bool continues) {
  const at::NoGradGuard no_grad;
  auto& summary = model.summary;
  // Annealing would take all of the time that is left, and leave none for the checks.
  Deadline earlier_deadline(kNormalisingShare * run.deadline.seconds_left());
  earlier_deadline.is_stopped = run.deadline.is_stopped;
  // Tempered chains move at every update, where others wait for their turn.
  const std::int64_t thinning = options.method.sampler == kTempered ? kTemperedThinning : 1;
  const auto examine = [&](const Tensor& states) {
    const bool is_base =
        summary.best_step == 0 && options.kind.takes_levels && base.fused_form() && !continues;
    is_base
        ? rest_on_base(model, base, run.generator)
        : examine_chains(model, sampler, thinning, states, data, earlier_deadline, run.generator);
  };
  run.reporter.report({.stage = "normalising"});
  // Over a flexible base, earlier weights are still a good model. A wide table's run that must stop
  // has no time to try both.
  const bool hurries = run.deadline.has_passed() && options.only_corrects() && chains.defined() &&
                       chains.size(1) > kWideRow;
  examine(hurries ? run.fall_back(summary).value_or(chains) : chains);
  if (!summary.log_z.trusted && options.only_corrects() && !hurries) {
    if (const auto earlier = run.fall_back(summary)) examine(*earlier);
  }
  // The checks during training are rough, and can pass weights that fail here.
  if (!summary.log_z.trusted && options.only_corrects() && !earlier_deadline.has_passed()) {
    if (const auto first = run.fall_back(summary, /*to_start=*/true)) examine(*first);
  }
  if (!options.has_own_units)
    model.schema->allow_later_dates(at::cat({data.some_rows, data.held_out}),
                                    model.places_of_dates());
  const auto held_out = calibrate(model, base, data, run.deadline, run.generator);

  run.reporter.report({.stage = "checking the fit"});
  auto own_generator = seeded_generator(0);
  add_neighbours(model, data, held_out, run.deadline, own_generator);
  // The settled pool is a sample already.
  auto z = (model.drawing.steps == 0 ? base.draw(kCheckedDraws, run.generator) : model.pool)
               .to(at::kDouble);
  z = z.index_select(0, at::randperm(z.size(0), run.generator, at::kLong));
  const auto draws = model.schema->decode(z, model.schema->draw_lots(z.size(0), run.generator));
  summary.checks = check_fit(model, rows, data, held_out, draws, run.deadline);
  add_references(model, z.slice(0, 0, run.deadline.has_passed() ? kHurriedReferences : INT64_MAX),
                 run.generator);
  run.reporter.report_notices(summary.notices, "checking the fit");
}

TrainResult train_table(const WarmStart& start, std::shared_ptr<Potential> own) {
  const auto& rows = start.rows;
  const auto& given = start.options;
  if (own && (!given.time.empty() || !given.init.empty() || !given.targets.empty()))
    throw bad_input("a potential of your own works with none of `time`, `target` and `init`.");
  if (!given.time.empty()) return train_log(start);
  if (!given.series.empty())
    throw bad_input("`series` needs `time`, to put each one's rows in order.");
  TrainingRun run(given);
  const ResolvedOptions options(run.checkpoint.with_its_defaults(given), rows.sizes(),
                                own != nullptr);

  run.settings.update(options.settings());
  auto data = prepare(run, start, options, own.get());
  const auto& layout = data.schema->layout();
  run.reporter.report_notices(data.notices, "fitting the base");

  // The fits have generators of their own, so that a resumed run can skip one.
  const auto seed = child_seed(run.generator);
  auto mixture = obtain_mixture(run, data, seeded_generator(seed));
  const bool continues = start.continues(data, mixture);
  // The sampler knows nothing of these, so only a model that keeps to the mixture may have them.
  if (options.only_corrects() && !continues)
    data.schema->exclude(LevelPrior(base_rows(data), layout).learnt_exclusions(mixture));
  auto base_generator = seeded_generator(seed);
  const auto base =
      options.base.fit(base_rows(data), std::make_shared<GaussianMixture>(mixture), base_generator);
  const auto proposal =
      mixture.weights.size(0) == 1 || (continues && options.kind.starts_at_base)
          ? mixture
          : blend(mixture, fit_gaussian(base_rows(data), layout.groups), kGaussianShare);
  const auto sampler = training_sampler(options, proposal, base);
  if (given.over_base) {
    check_potential(*own, data.training.z.slice(0, 0, 3).to(device_of(*own)));
    own = over_base(std::move(own), base);
  } else if (options.has_own_units) {
    own = in_own_units(std::move(own), *data.schema, data.training.z);
  }

  const Architecture architecture{.potential = std::string(options.kind.name),
                                  .inputs = data.training.z.size(1),
                                  .hidden = options.hidden};
  const auto model = std::make_shared<TableModel>(
      data.schema,
      own ? std::move(own)
          : options.kind.make(
                {.architecture = architecture, .base = base, .generator = run.generator}),
      std::make_shared<GaussianMixture>(proposal));
  if (continues) start.copy_weights_to(*model->potential);
  model->columns = options.columns;
  model->levels = checked_levels(given.levels, options.columns);
  model->dates = given.dates;
  model->remember_forms(given.forms);
  model->never_together = data.never_together;
  model->architecture = architecture;
  model->settings = run.settings;
  auto& summary = model->summary;
  summary.training_rows = data.training.z.size(0);
  summary.validation_rows = data.held_out.size(0);
  summary.baseline = options.base.name;
  summary.notices = data.notices;

  const auto plan = options.plan(given, summary.training_rows, layout);
  // A network that would take no step is its base, and needs no chains.
  const bool trains = (plan.schedule.last_step() > 0 && run.reporter.should_continue()) ||
                      !options.kind.takes_levels || !base->fused_form() ||
                      run.checkpoint.is_open() || continues;
  if (!trains)
    summary.stop_reason =
        run.reporter.is_stopped() ? StopReason::interrupted : plan.schedule.stop_reason();
  if (!trains && !given.steps && !run.reporter.is_stopped()) {
    summary.stop_reason = StopReason::converged;
    summary.notices.emplace_back(
        "There are too few rows for so many columns to train the network on, so the model is its "
        "base alone.");
  }
  const auto chains =
      trains ? train_potential(run, options, plan, data, *model, *base, *sampler) : Tensor();
  // A table of counts is sorted by nature.
  finish(run, given.weights.empty() ? rows : Tensor(), options, data, *model, *base, *sampler,
         chains, continues);
  return {.model = Model(model), .summary = summary};
}

}  // namespace

TrainResult train(const at::Tensor& rows, const TrainOptions& options) {
  const AutogradScope autograd;
  if (!options.targets.empty()) return train_predictor(rows, options);
  return train_table(WarmStart(rows, options), nullptr);
}

TrainResult train(const at::Tensor& rows, std::shared_ptr<Potential> potential,
                  const TrainOptions& options) {
  const AutogradScope autograd;
  return train_table(WarmStart(rows, options), adopt(std::move(potential)));
}

}  // namespace ergon
