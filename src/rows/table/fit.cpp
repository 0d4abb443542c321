#include "rows/fit.hpp"
#include "archive/script_potential.hpp"
#include "columns/pixels.hpp"
#include "legacy/checkpoints.hpp"
#include "rows/table/assessment.hpp"
#include "rows/table/base_choice.hpp"
#include "rows/table/examples.hpp"
#include "rows/table/resolved_options.hpp"
#include "sampling/some_chains.hpp"
#include "training/own_potential.hpp"

namespace ergon {
namespace {

/// Of the chains, that take a Langevin step over an autoregressive base. Nearly every jump from
/// that is accepted, and its gradient costs several jumps.
constexpr double kSteppingShare = 0.0625;
constexpr double kNormalisingShare = 0.5;  // Of the time that training left.
constexpr std::int64_t kCheckedDraws = 1000;
constexpr std::int64_t kHurriedReferences = 200;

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
class TablePlan final : public PlanFor<TableModel> {
 public:
  TablePlan(RowFit& fit, std::shared_ptr<Potential> own)
      : PlanFor(fit, std::move(own)),
        options_(with_earlier_defaults(fit.run.checkpoint, fit.options()), own_ != nullptr) {}

  nlohmann::json settle_options() override {
    const auto& given = fit_->options();
    run_->settings.update(options_.settings());
    if (given.over_base) run_->settings["over_base"] = true;
    nlohmann::json identity = {{"potential", options_.kind.name}, {"hidden", options_.hidden}};
    if (!given.dates.empty()) identity["dates"] = given.dates;
    if (const auto count = std::ssize(fit_->levels) - continuous_columns(fit_->levels).numel();
        count > 0)
      identity["levels"] = count;
    summary_->notices = options_.notices;
    for (const auto& notice : notice_pixels(fit_->start.rows)) summary_->notices.push_back(notice);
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
    data_ = prepare_data(fit_->start.rows, how, run_->generator, summary_->notices);
    run_->ranks.require_enough(data_.training.z.size(0), "training rows");
    run_->ranks.require_same(data_.schema->is_linear() ? "linear" : "warped", "preprocessing");
    model_->never_together = data_.never_together;
    summary_->training_rows = data_.training.z.size(0);
    summary_->validation_rows = data_.held_out.size(0);
  }

  void train() override {
    run_->reporter.report({.stage = "fitting the base"});
    const auto chosen = choose_base(*fit_, options_, data_, *summary_);
    base_ = chosen.base;
    continues_ = chosen.continues;
    assemble(chosen.proposal);
    auto& summary = *summary_;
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
    if (options_.kind.takes_hidden && !options_.kind.starts_at_base) monitor.look_far_out();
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
    chains_ = run.train(examples, method, *sampler_, start, plan, *summary_);
    potential.to(at::kCPU);
    base_->to(at::kCPU);
  }

  void normalise() {
    auto& summary = *summary_;
    if (base_->includes_mixture() && can_rest_on_base() && summary.best_step > 0 && !continues_ &&
        !correction_pays(*model_, *base_, data_, run_->generator)) {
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

  ResolvedOptions options_;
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
