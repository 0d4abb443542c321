#include "legacy/checkpoints.hpp"
#include "rows/inputs/batches.hpp"
#include "rows/inputs/fit.hpp"

namespace ergon {
namespace {

/// With fewer, validation could show neither a detailed shape nor what the correction gains.
constexpr std::int64_t kEnoughRows = 1500;
constexpr std::int64_t kManyRows = 20000;  // These can use wider layers and batches.
constexpr double kLearningRate = 7e-3;
constexpr double kCoolingShare = 0.7;  // A sharp edge is found only once the steps are small.
constexpr double kWideningStep = 0.04;
constexpr int kMostWidenings = 16;           // It then has nearly doubled.
constexpr double kMostShortfall = 0.02;      // Of the coverage, where few groups leave it in doubt.
constexpr std::int64_t kLatestSlopes = 500;  // The step by which they are trained.

constexpr std::int64_t kCorrectionWidth = 32;
constexpr std::int64_t kCorrectionBatch = 64;
constexpr std::int64_t kFewestWhole = 32;
constexpr std::int64_t kShapedRows = 20000;
constexpr double kBaseShare = 0.65;  // Of a time limit.

/// How the base is trained, unless the options say otherwise.
struct BasePlan {
  BasePlan(std::int64_t rows, const ConditionalEnergy::Shape& shape)
      : steps(rows < kEnoughRows
                  ? 1000
                  : std::min<std::int64_t>(std::llround(55 * std::sqrt(rows)), 15000)),
        batch(rows < kManyRows ? 64 : 128) {
    // A level says far less than a number, so a few rows of them are overfitted in a few dozen
    // steps.
    const bool is_gentle = rows < kEnoughRows && shape.outputs == 0;
    learning_rate = is_gentle ? 3e-3 : kLearningRate;
    weight_decay = std::clamp((is_gentle ? 200 : 30) / static_cast<double>(rows), 0.02, 1.0);
  }

  std::int64_t steps;
  std::int64_t batch;
  double learning_rate = 0;
  double weight_decay = 0;
};

class NetworkTraining {
 public:
  NetworkTraining(TrainingRun& run, const PredictorTask& task, const MemberFolds& rows,
                  Predictor& model)
      : run_(&run),
        task_(&task),
        options_(&task.options),
        method_(&task.method),
        rows_(&rows),
        model_(&model),
        summary_(&model.summary),
        batches_(model, rows, task.arrangement.forgettable(task.columns), run.device,
                 run.generator) {}

  void train() {
    train_members();
    if (task_->own) {
      train_users();
    } else {
      if (method_->base.components == 0) shape_residuals();
      if (options_->potential != "mixture" && model_->network->shape().outputs > 0 &&
          rows_->distinct() >= kEnoughRows && options_->steps != 0 &&
          run_->reporter.should_continue())
        train_correction();
    }
    freeze_network(*model_->network);
    run_->reporter.report({.stage = "checking the fit"});
    summary_->baseline = "conditional base";
    summary_->gain = settle_correction(*model_->network, validation_points(), *rows_, *summary_,
                                       run_->generator);
    if (!model_->network->has_correction() && !task_->own) note_unused(*method_, *summary_);
    fit_extrapolation(*model_, *task_, rows_->x);
    widen_to_cover();
  }

 private:
  [[nodiscard]] ConditionalEnergy::Shape base_shape() const {
    auto shape = model_->target_map->shape();
    const auto targets = model_->targets.numel();
    const std::int64_t width = rows_->distinct() < kManyRows ? 64 : 128;
    shape.contexts = model_->context->blank().numel();
    shape.hidden = options_->hidden.empty() ? std::vector{width, width} : options_->hidden;
    shape.members = MemberFolds::kMembers;
    // Slopes relate any number of coordinates, and components relate levels.
    const bool has_slopes = !began_before_format_3(run_->checkpoint);
    const auto mixed = has_slopes && shape.outputs > 1 ? targets - shape.outputs + 3 : targets;
    // One set of levels needs no mixture.
    shape.components =
        shape.outputs == 0 && targets == 1
            ? 1
            : std::min<std::int64_t>((rows_->distinct() < kEnoughRows ? 1 : 3) + 2 * mixed,
                                     std::max<std::int64_t>(method_->base.components, 1));
    shape.strata = 32;
    shape.scale_bound = 9;
    shape.sharpness = 4;
    shape.has_linear_part = true;
    shape.is_autoregressive = shape.outputs > 1 && has_slopes;
    if (shape.outputs > 1) shape.reaches = {1, 3, 9};
    if (task_->own) {
      shape.own_cells = model_->own_cells.numel() + 1;
      shape.own_is_alone = !options_->over_base;
      if (shape.outputs == 1) shape.strata = 16;
    }
    return shape;
  }

  void train_members() {
    auto shape = base_shape();
    const auto start =
        shape.outputs > 0 && !began_before_format_3(run_->checkpoint)
            ? fit_linear_start({.z = batches_.points().slice(1, 0, shape.outputs),
                                .contexts = batches_.contexts().slice(1, 0, shape.contexts)},
                               *rows_)
            : std::nullopt;
    shape.has_linear_start = start.has_value();
    const auto network = model_->network =
        std::make_shared<ConditionalEnergy>(shape, run_->generator);
    if (start) network->start_from(start->weights, start->units);
    const auto slots = batches_.points().slice(1, network->shape().outputs).cpu();
    network->start_at(((slots.nansum(0) + 0.5) / slots.size(0)).log());
    network->to(run_->device);
    const BasePlan usual(rows_->distinct(), network->shape());
    // With a user's energy, the options are for that.
    const auto chosen = task_->own ? TrainOptions() : *options_;
    const auto batch = run_->ranks.each(chosen.batch.value_or(usual.batch));
    const auto steps = chosen.steps.value_or(chosen.time_limit ? kMostSteps : usual.steps);
    auto plan = batches_.watched();
    plan.draw = [this, batch](Generator& generator) {
      return batches_.at(rows_->draw(batch, generator), generator);
    };
    plan.first_sloped_step = std::min(steps / 3, kLatestSlopes);
    ConditionalObjective objective(*network, *method_, plan);
    const auto whole = std::exchange(run_->deadline, run_->deadline.after_share(kBaseShare));
    train_base(
        *run_, objective, *network,
        {.learning_rate = chosen.learning_rate.value_or(usual.learning_rate),
         .weight_decay = usual.weight_decay,
         .schedule =
             Schedule(steps, /*patience=*/chosen.steps ? 0 : 300).cooling_for(kCoolingShare)},
        *summary_);
    run_->deadline = whole;
  }

  /// It learns from no validation row, and from none that lacks an input.
  void train_users() {
    const auto is_whole = [](const RowsInContext& rows) {
      return (OwnEnergy::is_whole(rows.contexts).flatten() & ~rows.z.isnan().any(1))
          .nonzero()
          .flatten();
    };
    auto whole = whole_rows();
    whole = whole.take(is_whole(batches_.plain(whole)));
    const auto& validation = batches_.watched().validation;
    const auto judged = is_whole(validation);
    if (whole.numel() < kFewestWhole || judged.numel() == 0)
      throw bad_input(
          "a potential of your own learns from rows that have every cell, and too few do. Fill the "
          "gaps, or leave out the columns that have them.");
    const auto& targets = *model_->target_map;
    const auto axes = at::eye(model_->targets.numel(), at::kDouble);
    train_own(*run_, *options_, *method_,
              {.potential = task_->own,
               .axes = targets.values_from(axes) - targets.values_from(0 * axes)},
              {.draw =
                   [&](std::int64_t count, Generator& generator) {
                     return batches_.spread(random_rows(whole, count, generator), generator);
                   },
               .training = batches_.watched().training,
               .validation = validation.select(judged)},
              *model_->network, *summary_);
  }

  /// The likeliest fit to few rows is sharp where they repeat, and too narrow elsewhere. So each
  /// coordinate is widened until its intervals hold nearly their share of the validation rows.
  void widen_to_cover() {
    const at::NoGradGuard no_grad;
    const auto some =
        evenly_spaced(rows_->validation.numel(), PredictorBatches::kWatchedValidation);
    const auto x = rows_->validation_rows().index_select(0, some);
    const auto log_shares = rows_->log_shares().index_select(0, some);
    for (int step = 0; step < kMostWidenings && model_->network->shape().outputs > 0; ++step) {
      const auto covered = coverages(*model_, x, log_shares);
      const auto counts = (~covered.isnan()).sum(0).clamp_max(rows_->independent());
      auto slack = 1.5 * (0.9 * 0.1 / counts).sqrt();
      if (rows_->is_grouped) slack.clamp_max_(kMostShortfall);
      const auto narrow = (covered.nanmean(0) <= 0.9 - slack).nonzero().flatten();
      if (narrow.numel() == 0) break;
      for (const auto i : values_of<std::int64_t>(narrow)) model_->network->widen(i, kWideningStep);
    }
  }

  /// No validation row trains it or chooses its step. Among many inputs it can know a row by its
  /// context, and would then seem to gain on any row that it had seen. This is short, so a resumed
  /// run does it anew.
  void train_correction() {
    auto& network = *model_->network;
    const auto whole = whole_rows();
    if (whole.numel() < kEnoughRows / 2) return;
    // A joint shape has more to it than one number's edges.
    const std::int64_t size = network.shape().outputs > 1 ? 2 : 1;
    network.add_correction({size * kCorrectionWidth, size * kCorrectionWidth}, run_->generator);
    network.to(run_->device);
    auto plan = batches_.watched();
    plan.training = plan.training.thinned(32);
    plan.validation = plan.validation.thinned(32);
    plan.trains_base = false;
    plan.draw = [&](Generator& generator) {
      const auto count = run_->ranks.each(kCorrectionBatch);
      auto rows = batches_.at(random_rows(whole, count, generator).unsqueeze(0), generator);
      // It will be judged on top of two members, and used on top of all. So it learns on both.
      rows.log_shares = random_rows(batches_.watched().validation.log_shares, count, generator);
      rows.log_shares.slice(0, 0, std::nullopt, 2).fill_(-std::log(MemberFolds::kMembers));
      return rows;
    };
    ConditionalObjective objective(network, *method_, plan);
    Summary own;
    Trainer(objective,
            {.learning_rate = static_cast<double>(size) * kLearningRate,
             .weight_decay = 0.1,
             .schedule = Schedule(std::clamp<std::int64_t>(summary_->steps / (4 - size), 200, 2500),
                                  /*patience=*/0)
                             .cooling_for(kCoolingShare),
             .deadline = run_->deadline,
             .keeps_last = true,
             .ranks = run_->ranks,
             .stage = "training the correction"},
            run_->local_generator())
        .run(own, {&run_->reporter});
    if (own.stop_reason == StopReason::interrupted) summary_->stop_reason = own.stop_reason;
  }

  [[nodiscard]] RowsInContext validation_points() const {
    const auto x = rows_->validation_rows();
    return {.z = model_->target_map->at_points(x.index_select(1, model_->targets)).y,
            .contexts = model_->contexts(x),
            .log_shares = rows_->log_shares()};
  }

  /// The rows that every member learns from, and that have every coordinate.
  [[nodiscard]] Tensor whole_rows() const {
    const auto places =
        complete_rows(batches_.points().slice(1, 0, model_->network->shape().outputs));
    return places.masked_select(places >= rows_->starts[-1].item<std::int64_t>());
  }

  void shape_residuals() {
    const auto whole = whole_rows().slice(0, 0, kShapedRows);
    const auto outputs = model_->network->shape().outputs;
    if (outputs == 0 || whole.numel() < kEnoughRows / 100) return;
    const auto rows = batches_.plain(whole);
    model_->network->shape_residuals(method_->base, rows.z.slice(1, 0, outputs), rows.contexts,
                                     run_->generator);
  }

  TrainingRun* run_;
  const PredictorTask* task_;
  const TrainOptions* options_;
  const ConditionalMethod* method_;
  const MemberFolds* rows_;
  Predictor* model_;
  Summary* summary_;
  PredictorBatches batches_;
};

}  // namespace

void train_networks(TrainingRun& run, const PredictorTask& task, const MemberFolds& rows,
                    Predictor& model) {
  NetworkTraining(run, task, rows, model).train();
}

}  // namespace ergon
