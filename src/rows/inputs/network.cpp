#include "rows/inputs/batches.hpp"
#include "rows/inputs/fit.hpp"

namespace ergon {
namespace {

/// With fewer, validation could show neither a detailed shape nor what the correction gains.
constexpr std::int64_t kEnoughRows = 1500;
constexpr std::int64_t kManyRows = 20000;
constexpr double kLearningRate = 7e-3;
constexpr double kCoolingShare = 0.7;  // A sharp edge is found only once the steps are small.
constexpr double kWideningStep = 0.04;
constexpr int kMostWidenings = 16;
constexpr double kLeastTrend = 0.03;  // Nats a row, that are lost if it is shuffled.
constexpr std::int64_t kDatedRows = 50000;

constexpr std::int64_t kCorrectionBatch = 64;
constexpr std::int64_t kCandidates = 15;
constexpr double kBaseShare = 0.65;  // Of a time limit.
constexpr double kLargestLogZError = 0.02;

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
  NetworkTraining(TrainingRun& run, const TrainOptions& options, const DealtRows& rows,
                  Predictor& model)
      : run_(&run),
        options_(&options),
        rows_(&rows),
        model_(&model),
        summary_(&model.summary),
        batches_(model, rows, run.device, run.generator) {}

  void train() {
    train_base();
    limit_trends();
    if (options_->potential != "mixture" && model_->network->shape().outputs > 0 &&
        rows_->distinct() >= kEnoughRows && options_->steps != 0 &&
        run_->reporter.should_continue())
      train_correction();
    freeze_network(*model_->network);
    run_->reporter.report({.stage = "checking the fit"});
    settle_correction();
    widen_to_cover();
  }

 private:
  [[nodiscard]] ConditionalEnergy::Shape base_shape() const {
    auto shape = model_->target_map->shape();
    const auto targets = model_->targets.numel();
    const std::int64_t width = rows_->distinct() < kManyRows ? 64 : 128;
    shape.contexts = model_->input_map.parts.numel();
    shape.hidden = options_->hidden.empty() ? std::vector{width, width} : options_->hidden;
    shape.members = DealtRows::kMembers;
    // One set of levels needs no mixture.
    shape.components =
        shape.outputs == 0 && targets == 1
            ? 1
            : std::min<std::int64_t>((rows_->distinct() < kEnoughRows ? 1 : 3) + 2 * targets, 10);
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
    ConditionalObjective objective(*network, plan);
    const auto most_steps = options_->time_limit ? kMostSteps : usual.steps;
    const auto whole =
        std::exchange(run_->deadline, Deadline(kBaseShare * run_->deadline.seconds_left()));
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
    auto& map = model_->input_map;
    const auto trends = map.trends();
    if (trends.numel() == 0) return;
    auto rows = batches_.watched().validation;
    const auto before = log_densities(*model_->network, rows);
    const auto x = rows_->validation();
    const auto parts = map.parts_of(
        x.index_select(0, evenly_spaced(x.size(0), PredictorBatches::kWatchedValidation)));
    // A row's dates move together, to those of another row.
    rows.contexts =
        map.features_of(parts.index_copy(1, trends,
                                         parts.index_select(1, trends).roll(parts.size(0) / 2, 0)))
            .to(rows.contexts.options());
    const auto [loss, error] =
        rows_->mean_of((before - log_densities(*model_->network, rows)).cpu());
    if (loss < std::max(kLeastTrend, 2 * error)) {
      summary_->notices.emplace_back(
          "The validation rows are from the same span of dates as the others. Later rows may be "
          "harder: check with eval on some.");
      return;
    }
    summary_->notices.emplace_back(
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
    const auto is_whole = ~batches_.points().slice(1, 0, network.shape().outputs).isnan().any(1);
    const auto places = is_whole.nonzero().flatten();
    const auto whole = places.masked_select(places >= rows_->starts[-1].item<std::int64_t>());
    if (whole.numel() < kEnoughRows / 2) return;
    network.set_correction({32, 32}, run_->generator);
    network.to(run_->device);
    auto plan = batches_.watched();
    plan.training = plan.training.thinned(32);
    plan.validation = plan.validation.thinned(32);
    plan.trains_base = false;
    plan.candidates = kCandidates;
    plan.draw = [&](Generator& generator) {
      const auto count = run_->ranks.each(kCorrectionBatch);
      auto rows = batches_.at(random_rows(whole, count, generator).unsqueeze(0), generator);
      // It will be judged on top of two members, and used on top of all. So it learns on both.
      rows.log_shares = random_rows(batches_.watched().validation.log_shares, count, generator);
      rows.log_shares.slice(0, 0, std::nullopt, 2).fill_(-std::log(DealtRows::kMembers));
      return rows;
    };
    ConditionalObjective objective(network, plan);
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

  /// Keeps it only if it gains on the validation rows, and its log Z is good.
  void settle_correction() {
    auto& network = *model_->network;
    summary_->baseline = "conditional base";
    double error = 0;
    if (network.has_correction()) {
      const auto x = rows_->validation();
      const auto shares = rows_->log_shares();
      const auto gains = in_blocks(x.size(0), model_->block_rows(), [&](const auto& cut) {
        const auto given = network.given(model_->input_map.contexts(cut(x)), cut(shares));
        const auto points =
            model_->target_map->at_points(cut(x).index_select(1, model_->targets)).y;
        return std::vector{network.log_density(given, points).logsumexp(1) -
                           given.base.log_density(points).logsumexp(1)};
      })[0];
      const auto errors =
          network.log_z_errors(model_->input_map.contexts(x.slice(0, 0, 64)), run_->generator);
      error = std::hypot(scalar(errors.mean()), scalar(errors.std()) / std::sqrt(errors.numel()));
      summary_->gain = rows_->mean_of(gains);
      if (summary_->gain.value < summary_->gain.error + error + 1e-3 || error > kLargestLogZError) {
        network.set_correction({}, run_->generator);
        summary_->gain = {};
        error = 0;
      }
    }
    summary_->log_z = {
        .error = error, .method = log_z_method(network), .trusted = true, .doubt = {}};
  }

  TrainingRun* run_;
  const TrainOptions* options_;
  const DealtRows* rows_;
  Predictor* model_;
  Summary* summary_;
  PredictorBatches batches_;
};

}  // namespace

void train_networks(TrainingRun& run, const TrainOptions& options, const DealtRows& rows,
                    Predictor& model) {
  NetworkTraining(run, options, rows, model).train();
}

}  // namespace ergon
