#include "rows/fit.hpp"
#include "archive/script_potential.hpp"
#include "density/autoregressive/base.hpp"
#include "density/mixture_em.hpp"
#include "legacy/checkpoints.hpp"
#include "rows/table/assessment.hpp"
#include "rows/table/base_fit.hpp"
#include "rows/table/examples.hpp"
#include "rows/table/resolved_options.hpp"
#include "sampling/some_chains.hpp"
#include "training/own_potential.hpp"

namespace ergon {
namespace {

/// Of the proposal, so that it also covers a model that is smoother than the data.
constexpr double kGaussianShare = 0.1;
/// Of the chains, that take a Langevin step over an autoregressive base. Nearly every jump from
/// that is accepted, and its gradient costs several jumps.
constexpr double kSteppingShare = 0.0625;
/// Of a time limit.
constexpr double kBaseShare = 0.25;
constexpr double kNetworksShare = 0.6;     // Of what the mixture left.
constexpr double kNormalisingShare = 0.5;  // Of what training left.
constexpr std::int64_t kCheckedDraws = 1000;
constexpr std::int64_t kHurriedReferences = 200;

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

std::unique_ptr<Sampler> training_sampler(const ResolvedOptions& options,
                                          const MixtureParameters& proposal,
                                          const std::shared_ptr<Density>& base, bool mostly_jumps) {
  auto settings = options.method.sampler_settings;
  settings.layout = proposal.layout();
  // From one broad Gaussian, chains took hundreds of updates to cross between narrow modes.
  if (options.method.sampler == kTempered)
    settings.reference = std::make_shared<GaussianMixture>(proposal);
  auto local = make_sampler(options.method.sampler, settings);
  if (mostly_jumps) local = on_some_chains(std::move(local), kSteppingShare);
  return with_jumps(std::move(local), base, options.jumps);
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

/// A density of whole rows, with no context.
class TablePlan final : public RowPlan {
 public:
  TablePlan(RowFit& fit, std::shared_ptr<Potential> own)
      : fit_(&fit),
        run_(&fit.run),
        own_(std::move(own)),
        options_(with_earlier_defaults(fit.run.checkpoint, fit.options()), own_ != nullptr) {}

  std::shared_ptr<RowModel> model() override { return model_; }

  nlohmann::json settle_options() override {
    const auto& given = fit_->options();
    run_->settings.update(options_.settings());
    if (given.over_base) run_->settings["over_base"] = true;
    nlohmann::json identity = {{"potential", options_.kind.name}, {"hidden", options_.hidden}};
    if (own_) identity["shapes"] = parameter_shapes(*own_);
    if (!given.dates.empty()) identity["dates"] = given.dates;
    if (const auto count = std::ssize(fit_->levels) - continuous_columns(fit_->levels).numel();
        count > 0)
      identity["levels"] = count;
    model_->summary.notices = options_.notices;
    return identity;
  }

  void prepare() override {
    Preparation how{.columns = column_specs(fit_->columns, fit_->options()),
                    .preprocess = options_.preprocess,
                    .allows_levels = options_.allows_levels(),
                    .weights = fit_->weights,
                    .schema = fit_->start.table ? fit_->start.table->schema : nullptr,
                    .checkpoint = &run_->checkpoint};
    // A date's three coordinates have no one value to stand for them.
    for (auto& column : how.columns) column.is_date &= !options_.has_own_units;
    // One rank's signal must not change the preparation.
    if (run_->ranks.size() == 1 && !run_->checkpoint.is_open())
      how.deadline.is_stopped = run_->deadline.is_stopped;
    data_ = prepare_data(fit_->start.rows, how, run_->generator, model_->summary.notices);
    run_->ranks.require_enough(data_.training.z.size(0), "training rows");
    run_->ranks.require_same(data_.schema->is_linear() ? "linear" : "warped", "preprocessing");
    model_->never_together = data_.never_together;
    model_->summary.training_rows = data_.training.z.size(0);
    model_->summary.validation_rows = data_.held_out.size(0);
    model_->summary.baseline = options_.base.name;
  }

  void train() override {
    run_->reporter.report({.stage = "fitting the base"});
    assemble(fit_base());
    auto& summary = model_->summary;
    const auto plan = options_.plan(fit_->options(), summary.training_rows, data_.schema->layout());
    // A network that would take no step is its base, and needs no chains.
    if ((plan.schedule.last_step() > 0 && run_->reporter.should_continue()) ||
        !can_rest_on_base() || run_->checkpoint.is_open() || continues_) {
      train_potential(plan);
    } else if (run_->reporter.is_stopped()) {
      summary.stop_reason = StopReason::interrupted;
    } else if (fit_->options().steps) {
      summary.stop_reason = plan.schedule.stop_reason();
    } else {
      summary.notices.emplace_back(
          "no_network",
          "There are too few rows for so many columns to train the network on, so the model is its "
          "base alone.");
    }
  }

  /// From here on, each rank works alone.
  void calibrate() override {
    const at::NoGradGuard no_grad;
    run_->reporter.report({.stage = "normalising"});
    normalise();
    if (!options_.has_own_units)
      model_->schema->allow_later_dates(at::cat({data_.some_rows, data_.held_out}),
                                        model_->places_of_dates());
    held_out_ = ergon::calibrate(*model_, *base_, data_, run_->deadline, run_->generator);
  }

  void check() override {
    const at::NoGradGuard no_grad;
    auto& model = *model_;
    auto& generator = run_->generator;
    run_->reporter.report({.stage = "checking the fit"});
    model.settings = run_->settings;
    auto own_generator = seeded_generator(0);
    const auto some =
        data_.some_rows.slice(0, 0, run_->deadline.affords(INT64_MAX, kCheckedDraws / 4));
    const CompletedRows completed{.training = model.marginals().complete(some, own_generator),
                                  .held_out = held_out_};
    add_neighbours(model, data_, completed, run_->deadline);
    // The settled pool is a sample already.
    auto z = (model.summary.chains.draws == 0 ? base_->draw(kCheckedDraws, generator) : model.pool)
                 .to(at::kDouble);
    z = z.index_select(0, at::randperm(z.size(0), generator, at::kLong));
    const auto draws = model.schema->decode(z, model.schema->draw_uniforms(z.size(0), generator));
    // A table of counts is sorted by nature.
    model.summary.checks = check_fit(model, fit_->weights.defined() ? Tensor() : fit_->start.rows,
                                     data_, completed, draws, run_->deadline);
    add_references(model, z.slice(0, 0, run_->deadline.affords(INT64_MAX, kHurriedReferences)),
                   generator);
  }

 private:
  [[nodiscard]] bool can_rest_on_base() const {
    return options_.kind.takes_levels && (base_->fused_form() || base_->includes_mixture());
  }

  /// Gives the proposal.
  MixtureParameters fit_base() {
    const auto& layout = data_.schema->layout();
    // The fits have generators of their own, so that a resumed run can skip one.
    const auto seed = child_seed(run_->generator);
    auto mixture = fit_->start.blended(obtain_mixture(*run_, data_, seeded_generator(seed)), data_);
    obtain_base(mixture, seed);
    continues_ = fit_->start.continues(data_, *base_, model_->summary.notices);
    if (continues_ && options_.kind.starts_at_base) {
      mixture = fit_->start.old_mixture();
      use_old_base(mixture, seed);
    }
    // The sampler knows nothing of these, so only a model that keeps to the mixture may have them.
    if (options_.only_corrects() && !continues_) {
      const auto pairs = LevelPrior(base_rows(data_), layout).learnt_exclusions(mixture);
      data_.schema->exclude(base_->includes_mixture() ? pairs.slice(1, 0, 0) : pairs);
    }
    if (mixture.weights.size(0) == 1 || (continues_ && options_.kind.starts_at_base))
      return mixture;
    return blend(mixture, fit_gaussian(base_rows(data_), layout.groups), kGaussianShare);
  }

  /// The old weights replace its tensors.
  void use_old_base(const MixtureParameters& mixture, std::uint64_t seed) {
    const auto name = AutoregressiveBase::kName;
    auto& baseline = model_->summary.baseline;
    if (!fit_->options().base)
      baseline = fit_->start.table->summary.baseline == name ? name : options_.base.name;
    if (baseline != name) {
      base_ = plain_base(mixture, seed);
    } else if (fit_->start.table->summary.baseline == name) {
      base_ = make_base(name, data_.schema->layout());
    }
  }

  [[nodiscard]] std::shared_ptr<Density> plain_base(const MixtureParameters& mixture,
                                                    std::uint64_t seed) const {
    return options_.base.fit({.rows = base_rows(data_),
                              .mixture = std::make_shared<GaussianMixture>(mixture),
                              .generator = seeded_generator(seed)});
  }

  /// One that has networks is left with the checkpoint, as the mixture is.
  void obtain_base(const MixtureParameters& mixture, std::uint64_t seed) {
    auto& checkpoint = run_->checkpoint;
    const auto name = AutoregressiveBase::kName;
    if (!options_.chooses_base && options_.base.name != name) {
      base_ = plain_base(mixture, seed);
      return;
    }
    const auto& layout = data_.schema->layout();
    if (!checkpoint.is_open() &&
        (!options_.chooses_base || (suits_autoregression(layout, model_->summary.training_rows) &&
                                    run_->reporter.should_continue()))) {
      auto inputs = base_inputs(data_, mixture, seeded_generator(seed));
      inputs.may_decline = options_.chooses_base;
      inputs.ranks = run_->ranks;
      inputs.deadline = run_->deadline.after_share(kNetworksShare);
      inputs.report = report_until(*run_, inputs.deadline, "fitting the columns' networks");
      base_ = fit_autoregressive(inputs);
    }
    if (checkpoint.kept("has_networks", base_ != nullptr) == false) {
      base_ = plain_base(mixture, seed);
      return;
    }
    if (!base_) base_ = make_base(name, layout);
    checkpoint.keep("base", tensors_of(*base_));
    model_->summary.baseline = name;
  }

  void assemble(const MixtureParameters& proposal) {
    const auto& z = data_.training.z;
    const auto& given = fit_->options();
    const bool mostly_jumps = base_->includes_mixture() && options_.only_corrects() &&
                              options_.jumps > 0 && !given.chain_steps && !given.sampler;
    if (mostly_jumps) run_->settings["chain_steps"] = options_.method.sampler_settings.steps = 1;
    sampler_ = training_sampler(options_, proposal, base_, mostly_jumps);
    model_->architecture = {.potential = std::string(options_.kind.name),
                            .inputs = z.size(1),
                            .hidden = options_.hidden};
    if (fit_->options().over_base) {
      check_potential(*own_, z.slice(0, 0, 3).to(device_of(*own_)));
      own_ = over_base(own_, base_);
    } else if (options_.has_own_units) {
      own_ = in_own_units(own_, *data_.schema, z);
    }
    model_->assemble(data_.schema,
                     own_ ? own_
                          : options_.kind.make({.architecture = model_->architecture,
                                                .base = base_,
                                                .generator = run_->generator}),
                     std::make_shared<GaussianMixture>(proposal));
    if (continues_) fit_->start.copy_weights_to(*model_->potential);
  }

  void train_potential(const TrainerSettings& plan) {
    auto& run = *run_;
    auto& potential = *model_->potential;
    auto& local = run.local_generator();
    potential.to(run.device);
    base_->to(run.device);
    check_potential(potential, data_.training.z.slice(0, 0, 3).to(run.device));

    const auto source = run.device.is_cpu() ? model_->jump_source() : model_->proposal;
    const Completer completer(*model_->proposal, data_.schema->whitening(), at::kFloat);
    LikelihoodMonitor monitor(data_, make_target(potential), *source, completer, run.ranks,
                              run.generator);
    const auto [first, end] = run.ranks.share(data_.augmented.z.size(0));
    TableExamples examples(potential, std::move(monitor),
                           Batches(data_.augmented.slice(first, end), completer,
                                   child_seed(run.generator), run.device));
    const auto& method = options_.method;
    const auto count = method.loss.chains == Chains::persistent
                           ? method.chain_batches() * run.ranks.each(method.loss_settings.batch)
                           : 1024;
    const auto start = options_.has_base() ? base_->draw(count, local)
                                           : at::randn({count, data_.training.z.size(1)}, local,
                                                       at::device(run.device));
    chains_ = run.train(examples, method, *sampler_, start, plan, model_->summary);
    potential.to(at::kCPU);
    base_->to(at::kCPU);
  }

  void normalise() {
    auto& summary = model_->summary;
    if (base_->includes_mixture() && can_rest_on_base() && summary.best_step > 0 && !continues_ &&
        !fit_->options().steps && !correction_pays(*model_, *base_, data_, run_->generator)) {
      // Nothing went wrong, so there is nothing to tell.
      Summary quiet = summary;
      run_->fall_back(quiet, /*to_start=*/true);
      summary.best_step = quiet.best_step;
    }
    // Annealing would take all of the time that is left, and leave none for the checks.
    const auto deadline = run_->deadline.after_share(kNormalisingShare);
    // Tempered chains move at every update, where others wait for their turn.
    const std::int64_t thinning = options_.method.sampler == kTempered ? kTemperedThinning : 1;
    const auto examine = [&](const Tensor& states) {
      const bool is_base = summary.best_step == 0 && can_rest_on_base() && !continues_;
      is_base
          ? rest_on_base(*model_, *base_, run_->generator)
          : examine_chains(*model_, *sampler_, thinning, states, data_, deadline, run_->generator);
    };
    // Over a flexible base, earlier weights are still a good model. A wide table's run that must
    // stop has no time to try both.
    const bool hurries = run_->deadline.has_passed() && options_.only_corrects() &&
                         chains_.defined() && chains_.size(1) > 2 * kWideRow;
    examine(hurries ? run_->fall_back(summary).value_or(chains_) : chains_);
    if (!summary.log_z.trusted && options_.only_corrects() && !hurries) {
      if (const auto earlier = run_->fall_back(summary)) examine(*earlier);
    }
    // The checks during training are rough, and can pass weights that fail here.
    if (!summary.log_z.trusted && options_.only_corrects() && !deadline.has_passed()) {
      if (const auto first = run_->fall_back(summary, /*to_start=*/true)) examine(*first);
    }
  }

  RowFit* fit_;
  TrainingRun* run_;
  std::shared_ptr<Potential> own_;
  ResolvedOptions options_;
  std::shared_ptr<TableModel> model_ = std::make_shared<TableModel>();
  PreparedData data_;
  std::shared_ptr<Density> base_;
  std::unique_ptr<Sampler> sampler_;
  bool continues_ = false;  // From the weights of an old model.
  Tensor chains_;           // At the weights that training left, if it ran.
  Tensor held_out_;
};

}  // namespace

std::unique_ptr<RowPlan> plan_table(RowFit& fit, std::shared_ptr<Potential> own) {
  return std::make_unique<TablePlan>(fit, std::move(own));
}

}  // namespace ergon
