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
constexpr int kMostWidenings = 16;    // It then has nearly doubled.
constexpr double kLeastTrend = 0.03;  // Nats a row, that are lost if it is shuffled.
constexpr std::int64_t kDatedRows = 50000;

constexpr std::int64_t kCorrectionBatch = 64;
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
  NetworkTraining(TrainingRun& run, const TrainOptions& options, const ConditionalMethod& method,
                  const MemberFolds& rows, Predictor& model)
      : run_(&run),
        options_(&options),
        method_(&method),
        rows_(&rows),
        model_(&model),
        summary_(&model.summary),
        batches_(model, rows, run.device, run.generator) {}

  void train() {
    train_base();
    if (method_->base.components == 0) shape_residuals();
    limit_trends();
    if (options_->potential != "mixture" && model_->network->shape().outputs > 0 &&
        rows_->distinct() >= kEnoughRows && options_->steps != 0 &&
        run_->reporter.should_continue())
      train_correction();
    freeze_network(*model_->network);
    run_->reporter.report({.stage = "checking the fit"});
    summary_->baseline = "conditional base";
    summary_->gain = settle_correction(*model_->network, validation_points(), *rows_, *summary_,
                                       run_->generator);
    if (!model_->network->has_correction()) note_unused(*method_, *summary_);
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
    // One set of levels needs no mixture.
    shape.components =
        shape.outputs == 0 && targets == 1
            ? 1
            : std::min<std::int64_t>((rows_->distinct() < kEnoughRows ? 1 : 3) + 2 * targets,
                                     std::max<std::int64_t>(method_->base.components, 1));
    shape.strata = 32;
    shape.scale_bound = 9;
    shape.sharpness = 4;
    shape.has_linear_part = true;
    return shape;
  }

  void train_base() {
    const auto network = model_->network =
        std::make_shared<ConditionalEnergy>(base_shape(), run_->generator);
    const auto slots = batches_.points().slice(1, network->shape().outputs).cpu();
    network->start_at(((slots.nansum(0) + 0.5) / slots.size(0)).log());
    network->to(run_->device);
    const BasePlan usual(rows_->distinct(), network->shape());
    const auto batch = run_->ranks.each(options_->batch.value_or(usual.batch));
    auto plan = batches_.watched();
    plan.draw = [this, batch](Generator& generator) {
      return batches_.at(rows_->draw(batch, generator), generator);
    };
    ConditionalObjective objective(*network, *method_, plan);
    const auto most_steps = options_->time_limit ? kMostSteps : usual.steps;
    const auto whole = std::exchange(run_->deadline, run_->deadline.after_share(kBaseShare));
    run_->train(objective,
                {.learning_rate = options_->learning_rate.value_or(usual.learning_rate),
                 .weight_decay = usual.weight_decay,
                 .schedule = Schedule(options_->steps.value_or(most_steps),
                                      /*patience=*/options_->steps ? 0 : 300)
                                 .cooling_for(kCoolingShare)},
                *summary_);
    run_->deadline = whole;
  }

  /// The likeliest fit to few rows is sharp where they repeat, and too narrow elsewhere. So each
  /// coordinate is widened until its intervals hold nearly their share of the validation rows.
  void widen_to_cover() {
    const at::NoGradGuard no_grad;
    auto& network = *model_->network;
    const auto rows = batches_.watched().validation.on(at::kCPU, at::kDouble);
    for (std::int64_t i = 0; i < network.shape().outputs; ++i) {
      const auto own = rows.select((~rows.z.select(1, i).isnan()).nonzero().flatten());
      const auto count = static_cast<double>(own.z.size(0));
      for (int step = 0; step < kMostWidenings && count > 0; ++step) {
        const auto ranks =
            RowMarginals(network, network.given(own.contexts, own.log_shares))
                .shares_below(own.z.slice(1, 0, network.shape().outputs).unsqueeze(1));
        const double covered = scalar(((ranks.select(2, i) - 0.5).abs() < 0.45).sum()) / count;
        if (covered > 0.9 - 1.5 * std::sqrt(0.9 * 0.1 / std::min(count, rows_->independent())))
          break;
        network.widen(i, kWideningStep);
      }
    }
  }

  /// A trend stops at the last date. Later rows are outside only if the model follows that trend,
  /// since new rows are later by nature.
  void limit_trends() {
    const auto& map = model_->input_map();
    const auto trends = map.trends();
    if (trends.numel() == 0) return;
    auto rows = batches_.watched().validation;
    const auto before = log_densities(*model_->network, rows);
    const auto x = rows_->validation_rows();
    const auto parts = map.parts_of(
        x.index_select(0, evenly_spaced(x.size(0), PredictorBatches::kWatchedValidation)));
    // A row's dates move together, to those of another row.
    const auto moved = map.features_of(
        parts.index_copy(1, trends, parts.index_select(1, trends).roll(parts.size(0) / 2, 0)));
    rows.contexts =
        rows.contexts.slice_scatter(moved.to(rows.contexts.options()), 1, 0, moved.size(1));
    const auto [loss, error] =
        rows_->mean_of((before - log_densities(*model_->network, rows)).cpu());
    if (loss < std::max(kLeastTrend, 2 * error)) {
      summary_->notices.emplace_back(
          "same_dates",
          "The validation rows are from the same span of dates as the others. Later rows may be "
          "harder: check with eval on some.");
      return;
    }
    summary_->notices.emplace_back(
        "trend_stops",
        "The model follows a trend over the dates, but does not carry it past the last one. Later "
        "rows will be marked as outside.");
    const auto all =
        map.parts_of(rows_->x.index_select(0, evenly_spaced(rows_->x.size(0), kDatedRows)));
    for (const auto part : values_of<std::int64_t>(trends)) map.limit(part, all.select(1, part));
  }

  /// No validation row trains it or chooses its step. Among many inputs it can know a row by its
  /// context, and would then seem to gain on any row that it had seen. This is short, so a resumed
  /// run does it anew.
  void train_correction() {
    auto& network = *model_->network;
    const auto whole = whole_rows();
    if (whole.numel() < kEnoughRows / 2) return;
    network.add_correction({32, 32}, run_->generator);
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
            {.learning_rate = kLearningRate,
             .weight_decay = 0.1,
             .schedule =
                 Schedule(std::clamp<std::int64_t>(summary_->steps / 3, 200, 2500), /*patience=*/0)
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
            .contexts = model_->context->forward(x),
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
  const TrainOptions* options_;
  const ConditionalMethod* method_;
  const MemberFolds* rows_;
  Predictor* model_;
  Summary* summary_;
  PredictorBatches batches_;
};

}  // namespace

void train_networks(TrainingRun& run, const TrainOptions& options, const ConditionalMethod& method,
                    const MemberFolds& rows, Predictor& model) {
  NetworkTraining(run, options, method, rows, model).train();
}

}  // namespace ergon
