#include "core/hash.hpp"
#include "table/predictor_fit.hpp"
#include "table/prepared_data.hpp"
#include "training/checks.hpp"
#include "training/run.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kFittedRows = 50000;  // Enough to fit the inputs to.
constexpr std::int64_t kMostContextCells = 1 << 28;
/// With fewer, validation could show neither a detailed shape nor what the correction gains.
constexpr std::int64_t kEnoughRows = 1500;
constexpr std::int64_t kManyRows = 20000;
constexpr double kLearningRate = 7e-3;
constexpr double kCoolingShare = 0.7;  // A sharp edge is found only once the steps are small.
constexpr double kWideningStep = 0.04;
constexpr double kLeastTrend = 0.03;  // Nats a row, that are lost if it is shuffled.
constexpr int kMostWidenings = 16;

constexpr std::int64_t kCorrectionBatch = 64;
constexpr std::int64_t kCandidates = 15;
constexpr double kBaseShare = 0.65;  // Of a time limit.
constexpr double kLargestLogZError = 0.02;
constexpr double kFewestInTail = 30;  // Not counting copies.
constexpr std::int64_t kKeptRows = 2000;

void refuse_unused(const TrainOptions& options) {
  refuse_unconditional_options(options, "target");
  for (const auto& [name, value] :
       {std::pair("time", options.time), std::pair("series", options.series),
        std::pair("init", options.init)}) {
    if (!value.empty()) throw bad_input("`{}` does not work with `target`. Leave one out.", name);
  }
  if (options.potential.value_or("neural") != "neural" && options.potential != "mixture")
    throw bad_input("with `target`, `potential` is neural, or mixture for the base alone.");
  require_within<std::int64_t>("the number of targets", std::ssize(options.targets), 1,
                               TargetMap::kMostTargets);
}

std::int64_t default_steps(std::int64_t rows) {
  return rows < kEnoughRows ? 1100
                            : std::min<std::int64_t>(std::llround(55 * std::sqrt(rows)), 15000);
}

class PredictorTraining {
 public:
  explicit PredictorTraining(const TrainOptions& options)
      : options_(&options), run_(options), summary_(&model_->summary) {}

  TrainResult train(const Tensor& rows) {
    refuse_unused(*options_);
    auto x = usable(rows);
    const bool are_copies =
        x.size(0) > 0 && find_duplicates(x, /*thins=*/options_->weights.empty()).are_copies;
    rows_ = DealtRows(x, are_copies, run_.generator);
    fit_maps();
    run_.reporter.report_notices(summary_->notices);
    train_base();
    widen_to_cover();
    limit_trends();
    if (options_->potential != "mixture" && model_->network->shape().outputs > 0 &&
        rows_.distinct() >= kEnoughRows && options_->steps != 0 && run_.reporter.should_continue())
      train_correction();
    freeze_network(*model_->network);
    run_.reporter.report({.stage = "checking the fit"});
    settle_correction();
    calibrate();
    check_predictor(*model_, rows_, run_.deadline);
    model_->settings = run_.settings;
    run_.reporter.report_notices(summary_->notices);
    return {.model = Model(model_), .summary = *summary_};
  }

 private:
  /// Names the columns, claims the checkpoint, and gives the rows that have a target.
  Tensor usable(const Tensor& rows) {
    auto& model = *model_;
    model.columns = column_names(options_->columns, rows.sizes(), kMostTrainedColumns);
    model.levels = checked_levels(options_->levels, model.columns);
    model.dates = options_->dates;
    const auto places = require_columns(model.columns, options_->targets, "the table");
    if (std::set(places.begin(), places.end()).size() < places.size())
      throw bad_input("`target` names a column twice.");
    if (places.size() == model.columns.size())
      throw bad_input(
          "every column is a `target`, so there is nothing to predict from. For their "
          "density, leave `target` out.");
    model.targets = at::tensor(std::vector<std::int64_t>(places.begin(), places.end()));
    const auto all = rows.detach().to(at::kCPU, at::kDouble);
    require_cells(all, model.columns, model.levels, "train");
    columns_ = column_specs(model.columns, *options_);
    Preparation how{.columns = columns_};
    if (!options_->weights.empty())
      how.weights = checked_weights(at::tensor(options_->weights), all.size(0));
    claim_checkpoint(all, how.weights);

    const auto lacks_target = [&](const Tensor& x) {
      return x.index_select(1, model.targets).isnan().all(1);
    };
    const auto count = lacks_target(all).sum().item<std::int64_t>();
    if (count > 0)
      summary_->notices.push_back(
          fmt::format("Left out {} of {} rows, which have no target.", count, all.size(0)));
    const auto x = usable_rows(all, how, summary_->notices);
    return x.index({~lacks_target(x)});
  }

  void claim_checkpoint(const Tensor& all, const Tensor& weights) {
    auto& settings = run_.settings;
    settings.update({{"batch", or_null(options_->batch)},
                     {"learning_rate", options_->learning_rate.value_or(kLearningRate)}});
    for (const auto& [name, values] :
         {std::pair("continuous", options_->continuous), std::pair("bounds", options_->bounds)}) {
      if (!values.empty()) settings[name] = values;
    }
    auto identity = settings;
    identity.update({{"target", model_->names_at(model_->targets)},
                     {"hidden", options_->hidden},
                     {"dates", options_->dates},
                     {"levels", std::ranges::count_if(columns_, &ColumnSpec::levels)}});
    if (weights.defined())
      identity["weights"] = hash_rows(weights.unsqueeze(0), 0).item<std::int64_t>();
    run_.checkpoint.claim(identity, model_->columns, all);
    if (options_->no_rows) settings["no_rows"] = true;
  }

  Tensor shuffled(std::int64_t most) {
    return rows_.x.index_select(
        0, at::randperm(rows_.x.size(0), run_.generator, at::kLong).slice(0, 0, most));
  }

  void fit_maps() {
    auto& notices = summary_->notices;
    // Repeats that weights made are no heaps.
    const auto x = options_->weights.empty() ? rows_.x : rows_.x.index_select(0, rows_.firsts);
    std::vector<ColumnSpec> specs;
    for (const auto j : values_of<std::int64_t>(model_->targets)) specs.push_back(columns_[j]);
    model_->target_map = std::make_shared<TargetMap>(
        fit_targets(x.index_select(1, model_->targets), specs, run_.generator, notices));
    const auto inputs = model_->inputs();
    const auto places = values_of<std::int64_t>(inputs);
    model_->input_map =
        fit_inputs(shuffled(kFittedRows), columns_, {places.begin(), places.end()}, notices);
    const auto most = std::max(kMostContextCells / model_->input_map.parts.numel(),
                               2 * rows_.starts[-1].item<std::int64_t>());
    if (rows_.x.size(0) > most) {
      notices.push_back(
          fmt::format("Training uses a sample of {} rows, to bound its memory.", most));
      rows_.x = rows_.x.slice(0, 0, most);
    }
    batches_ = std::make_unique<PredictorBatches>(*model_, rows_, run_.device, run_.generator);
  }

  [[nodiscard]] ConditionalEnergy::Shape base_shape() const {
    auto shape = model_->target_map->shape();
    const auto targets = model_->targets.numel();
    const std::int64_t width = rows_.distinct() < kManyRows ? 64 : 128;
    shape.contexts = model_->input_map.parts.numel();
    shape.hidden = options_->hidden.empty() ? std::vector{width, width} : options_->hidden;
    shape.members = DealtRows::kMembers;
    // One set of levels needs no mixture.
    shape.components =
        shape.outputs == 0 && targets == 1
            ? 1
            : std::min<std::int64_t>((rows_.distinct() < kEnoughRows ? 1 : 3) + 2 * targets, 10);
    shape.strata = 32;
    shape.scale_bound = 9;
    shape.sharpness = 4;
    shape.has_linear_part = true;
    return shape;
  }

  void train_base() {
    const auto network = model_->network =
        std::make_shared<ConditionalEnergy>(base_shape(), run_.generator);
    const auto slots = batches_->points().slice(1, network->shape().outputs).cpu();
    network->start_at(((slots.nansum(0) + 0.5) / slots.size(0)).log());
    network->to(run_.device);
    const auto count = rows_.distinct();
    const auto batch = run_.ranks.each(options_->batch.value_or(count < kManyRows ? 64 : 128));
    auto plan = batches_->watched();
    plan.draw = [this, batch](Generator& generator) {
      return batches_->at(rows_.draw(batch, generator), generator);
    };
    objective_ = std::make_unique<ConditionalObjective>(*network, plan);
    const auto most_steps = options_->time_limit ? kMostSteps : default_steps(count);
    const auto whole =
        std::exchange(run_.deadline, Deadline(kBaseShare * run_.deadline.seconds_left()));
    run_.train(*objective_,
               {.learning_rate = options_->learning_rate.value_or(kLearningRate),
                .weight_decay = std::clamp(30 / static_cast<double>(count), 0.02, 0.5),
                .schedule = Schedule(options_->steps.value_or(most_steps),
                                     /*patience=*/options_->steps ? 0 : 300)
                                .cooling_for(kCoolingShare)},
               *summary_);
    run_.deadline = whole;
  }

  /// The likeliest fit to few rows is sharp where they repeat, and too narrow elsewhere. So each
  /// coordinate is widened until its intervals hold nearly their share of the validation rows.
  void widen_to_cover() {
    const at::NoGradGuard no_grad;
    auto& network = *model_->network;
    const auto& rows = batches_->watched().validation;
    for (std::int64_t i = 0; i < network.shape().outputs; ++i) {
      const auto own = rows.select((~rows.z.select(1, i).isnan()).nonzero().flatten());
      const auto count = static_cast<double>(own.z.size(0));
      for (int step = 0; step < kMostWidenings && count > 0; ++step) {
        const auto ranks =
            RowMarginals(network, network.given(own.contexts, own.log_shares))
                .shares_below(own.z.slice(1, 0, network.shape().outputs).unsqueeze(1));
        const double covered = scalar(((ranks.select(2, i) - 0.5).abs() < 0.45).sum()) / count;
        if (covered > 0.9 - 1.5 * std::sqrt(0.9 * 0.1 / std::min(count, rows_.independent())))
          break;
        network.widen(i, kWideningStep);
      }
    }
  }

  /// A trend stops at the last date. Later rows are outside only if the model follows that trend,
  /// since new rows are later by nature.
  void limit_trends() {
    auto& map = model_->input_map;
    const auto trends = map.trends();
    if (trends.numel() == 0) return;
    auto rows = batches_->watched().validation;
    const auto before = log_densities(*model_->network, rows);
    const auto x = rows_.validation();
    const auto parts = map.parts_of(
        x.index_select(0, evenly_spaced(x.size(0), PredictorBatches::kWatchedValidation)));
    // A row's dates move together, to those of another row.
    rows.contexts =
        map.features_of(parts.index_copy(1, trends,
                                         parts.index_select(1, trends).roll(parts.size(0) / 2, 0)))
            .to(rows.contexts.options());
    const auto [loss, error] =
        rows_.mean_of((before - log_densities(*model_->network, rows)).cpu());
    if (loss < std::max(kLeastTrend, 2 * error)) {
      summary_->notices.emplace_back(
          "The validation rows are from the same span of dates as the others. Later rows may be "
          "harder: check with eval on some.");
      return;
    }
    summary_->notices.emplace_back(
        "The model follows a trend over the dates, but does not carry it past the last one. Later "
        "rows will be marked as outside.");
    const auto all = map.parts_of(shuffled(kFittedRows));
    for (const auto part : values_of<std::int64_t>(trends)) map.limit(part, all.select(1, part));
  }

  /// It is short, so a resumed run does it anew.
  void train_correction() {
    auto& network = *model_->network;
    const auto is_whole = ~batches_->points().slice(1, 0, network.shape().outputs).isnan().any(1);
    const auto whole = is_whole.nonzero().flatten();
    if (whole.numel() < kEnoughRows / 2) return;
    network.set_correction({32, 32}, run_.generator);
    network.to(run_.device);
    auto plan = batches_->watched();
    plan.training = plan.training.thinned(32);
    plan.validation = plan.validation.thinned(600);
    plan.trains_base = false;
    plan.candidates = kCandidates;
    plan.draw = [&](Generator& generator) {
      return batches_->at(
          random_rows(whole, run_.ranks.each(kCorrectionBatch), generator).unsqueeze(0), generator);
    };
    ConditionalObjective objective(network, plan);
    Summary own;
    Trainer(objective,
            {.learning_rate = kLearningRate,
             .weight_decay = 0.1,
             .schedule = Schedule(std::clamp<std::int64_t>(summary_->steps / 3, 200, 2500),
                                  /*patience=*/300)
                             .cooling_for(kCoolingShare),
             .deadline = run_.deadline,
             .ranks = run_.ranks,
             .stage = "training the correction"},
            run_.local_generator())
        .run(own, {&run_.reporter});
    if (own.stop_reason == StopReason::interrupted) summary_->stop_reason = own.stop_reason;
  }

  /// Keeps it only if it gains on the validation rows, and its log Z is good.
  void settle_correction() {
    auto& network = *model_->network;
    summary_->baseline = "conditional base";
    double error = 0;
    if (network.has_correction()) {
      const auto x = rows_.validation();
      const auto shares = rows_.log_shares();
      const auto gains = in_blocks(x.size(0), model_->block_rows(), [&](const auto& cut) {
        const auto given = network.given(model_->input_map.contexts(cut(x)), cut(shares));
        const auto points =
            model_->target_map->at_points(cut(x).index_select(1, model_->targets)).y;
        return std::vector{network.log_density(given, points).logsumexp(1) -
                           given.base.log_density(points).logsumexp(1)};
      })[0];
      const auto errors =
          network.log_z_errors(model_->input_map.contexts(x.slice(0, 0, 64)), run_.generator);
      error = std::hypot(scalar(errors.mean()), scalar(errors.std()) / std::sqrt(errors.numel()));
      summary_->gain = rows_.mean_of(gains);
      if (summary_->gain.value < summary_->gain.error + error + 1e-3 || error > kLargestLogZError) {
        network.set_correction({}, run_.generator);
        summary_->gain = {};
        error = 0;
      }
    }
    summary_->log_z = {
        .error = error, .method = log_z_method(network), .trusted = true, .doubt = {}};
  }

  void calibrate() {
    auto& model = *model_;
    const auto x = rows_.validation();
    const auto energies = model.energies(x, rows_.log_shares());
    summary_->training_rows = rows_.x.size(0);
    summary_->validation_rows = x.size(0);
    summary_->chains.mixed = true;
    summary_->validation_log_likelihood = rows_.mean_of(-energies.select(1, 0));
    if (!std::isfinite(summary_->validation_log_likelihood.value))
      throw run_failed("the model's likelihood is not finite. Check the target for wild values.");
    model.held_out_energies = as_reference(energies.select(1, 0));
    model.misfit_tail =
        fit_tail(energies.select(1, 1),
                 {.share = std::max(TailShape().share, kFewestInTail / rows_.independent())});
    model.held_out_rows = shuffled(kKeptRows);
    // Each column is then shuffled by itself, which keeps its usual values and no row.
    if (options_->no_rows)
      model.held_out_rows = model.held_out_rows.gather(
          0, at::rand(model.held_out_rows.sizes(), run_.generator).argsort(/*stable=*/true, 0));
    model.freeze();
  }

  const TrainOptions* options_;
  TrainingRun run_;
  std::shared_ptr<Predictor> model_ = std::make_shared<Predictor>();
  Summary* summary_;
  std::vector<ColumnSpec> columns_;
  DealtRows rows_;
  std::unique_ptr<PredictorBatches> batches_;
  std::unique_ptr<ConditionalObjective> objective_;
};

}  // namespace

TrainResult train_predictor(const Tensor& rows, const TrainOptions& options) {
  return PredictorTraining(options).train(rows);
}

}  // namespace ergon
