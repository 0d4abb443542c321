#include "rows/history/fit.hpp"

#include "core/lanes.hpp"
#include "rows/conditional_training.hpp"
#include "rows/history/context_fit.hpp"
#include "rows/history/network.hpp"
#include "training/checks.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kFewestRows = 50;
// Each is scored by a fit to the others, and every fourth validates.
constexpr std::int64_t kBlocks = 8;
constexpr std::int64_t kMostSlots = 512;
constexpr std::int64_t kMostReferences = 5000;

constexpr double kTailShare = 0.1;
/// Of the joint tail, which would be 0.43 in an endless, steady log.
constexpr double kWidestTail = 2.2;
constexpr double kSuspectExcess = 2;  // How far into that tail a hidden row is taken to be.
constexpr double kUsualAnomaly = 2;
constexpr double kManyAlarms = 0.1;

void refuse_unused(const TrainOptions& options) {
  refuse_unconditional_options(options, "time");
  if (!options.bounds.empty() || !options.weights.empty())
    throw bad_input("`{}` has no use with `time`. Leave it out.",
                    options.bounds.empty() ? "weights" : "bounds");
  if (options.potential.value_or("neural") != "neural" && options.potential != "gaussian")
    throw bad_input(
        "with `time`, `potential` is neural, or gaussian for the linear context alone.");
}

void check_columns(const std::vector<std::string>& names, const Levels& levels) {
  if (!levels[0].empty())
    throw bad_input("{} is categorical, so it cannot be the time. Give it as a date or a number.",
                    in_quotes(names[0]));
  std::int64_t slots = 0;
  for (std::size_t j = 0; j < names.size(); ++j) {
    if (std::ssize(levels[j]) > kMostLogLevels)
      throw bad_input("column {} has {} levels, and the limit in a log is {}. Leave it out.",
                      in_quotes(names[j]), levels[j].size(), kMostLogLevels);
    slots += std::ssize(levels[j]);
  }
  require_within<std::int64_t>("the number of levels in all", slots, 0, kMostSlots);
  require_within<std::int64_t>("the number of numeric columns besides the time",
                               continuous_columns(levels).numel() - 1, 1, LogModel::kMostNumbers);
}

class LogTraining {
 public:
  explicit LogTraining(const WarmStart& start)
      : start_(&start), options_(&start.options), run_(start.options), summary_(&model_->summary) {}

  TrainResult train() {
    refuse_unused(*options_);
    prepare();
    run_.reporter.report({.stage = "fitting the linear context"});
    fit_linear();
    if (start_->log) consider_old_model();
    run_.reporter.report_notices(summary_->notices);
    train_network();
    run_.reporter.report({.stage = "calibrating"});
    calibrate();
    model_->freeze();
    model_->settings = run_.settings;
    run_.reporter.report_notices(summary_->notices);
    return {.model = Model(model_), .summary = *summary_};
  }

 private:
  void prepare() {
    const auto names = column_names(options_->columns, start_->rows.sizes(), kMostTrainedColumns);
    const auto levels = checked_levels(options_->levels, names);
    const auto all = start_->rows.detach().to(at::kCPU, at::kDouble);
    require_cells(all, names, levels, "train");
    const auto find = [&](const std::string& name) {
      return static_cast<std::int64_t>(require_columns(names, {name}, "the table")[0]);
    };
    std::vector places{find(options_->time)};
    const auto series = options_->series.empty() ? -1 : find(options_->series);
    if (series == places[0]) throw bad_input("`time` and `series` name the same column.");
    for (std::int64_t j = 0; j < all.size(1); ++j) {
      if (j != places[0] && j != series) places.push_back(j);
    }
    for (const auto j : places) {
      model_->columns.push_back(names[j]);
      model_->levels.push_back(levels[j]);
    }
    check_columns(model_->columns, model_->levels);
    model_->dates = options_->dates;
    model_->remember_forms(options_->forms);
    if (series >= 0) model_->series = names[series];

    run_.settings.update(log_network_settings(*options_));
    auto identity = run_.settings;
    identity.update({{"time", model_->columns[0]},
                     {"series", model_->series},
                     {"hidden", options_->hidden},
                     {"init", start_->checksum}});
    run_.checkpoint.claim(identity, names, all);
    for (const auto& [name, value] :
         {std::pair("time", model_->columns[0]), std::pair("series", model_->series),
          std::pair("init", options_->init)}) {
      if (!value.empty()) run_.settings[name] = value;
    }

    summary_->notices = start_->notices;
    log_ = order_log(all.index_select(1, at::tensor(places)),
                     series >= 0 ? all.select(1, series) : Tensor(), model_->columns[0],
                     std::ranges::count(model_->dates, model_->columns[0]) > 0, summary_->notices);
    if (log_.x.size(0) < kFewestRows)
      throw bad_input("there are {} rows, and a model of a log needs at least {}. Add rows.",
                      log_.x.size(0), kFewestRows);
    if (5 * log_.stretches.back() > log_.x.size(0))
      throw bad_input(
          "the log restarts every few rows, so they have no past to learn from. Check `time` and "
          "`series`.");
    const auto given = log_.x;
    const auto excursions =
        hide_suspects(log_, continuous_columns(model_->levels).slice(0, 1).clone(), model_->columns,
                      summary_->notices);
    is_healthy_ = (given.isnan() == log_.x.isnan()).all(1) & ~given.slice(1, 1).isnan().all(1);
    model_->pace = log_.pace;
    blocks_ = (kBlocks * at::arange(log_.x.size(0))).floor_divide(log_.x.size(0));
    // They may have been healthy after all, and so count as restless spells.
    for (const auto& block : excursions.tensor_split(kBlocks))
      narrowest_tail_ = std::clamp(kSuspectExcess * scalar(block.mean(at::kDouble)) / kTailShare,
                                   narrowest_tail_, kWidestTail);
  }

  /// Leaves the linear view of each block, from a fit to the others.
  void fit_linear() {
    auto& past = model_->past =
        fit_tracking(log_, model_->columns, model_->levels, tracking_notices_);
    rows_ = follow(past, log_);
    std::vector<Views> parts;
    for (std::int64_t block = 0; block < kBlocks; ++block) {
      const auto own = blocks_ == block;
      past.regression = fit_regression(past, rows_, (~own).nonzero().flatten());
      parts.push_back(
          model_->views(past.innovations(rows_.memories.index({own}), log_.x.index({own}))));
    }
    past.regression = fit_regression(past, rows_, at::arange(log_.x.size(0)));
    const auto joined = [&](const auto& part_of) {
      std::vector<Tensor> tensors;
      std::ranges::transform(parts, std::back_inserter(tensors), part_of);
      return at::cat(tensors);
    };
    linear_ = {.energy = joined(&Views::energy),
               .jolts = joined(&Views::jolts),
               .evidence = joined(&Views::evidence)};
    innovations_ = past.innovations(rows_.memories, log_.x);
  }

  /// The rows of the validation blocks or of the others: whole ones, unless those are few.
  [[nodiscard]] Tensor rows_for(bool validates) const {
    const auto own = is_healthy_ & ((blocks_ % 4 == 3) == validates);
    const auto plain = own & innovations_.is_plain;
    return (plain.sum().item<std::int64_t>() >= kFewestRows / 5 ? plain : own).nonzero().flatten();
  }

  /// The old context stays, with its network, if the new rows look healthy to it and it fits them
  /// better. It may have been fitted to some of them, which flatters it little if it had many.
  void consider_old_model() {
    const auto& old = *start_->log;
    const auto scores = old.scorer()->score(log_.x, log_.series);
    const auto rows = rows_for(/*validates=*/true);
    keeps_old_ = old.summary.training_rows + old.summary.validation_rows >=
                     kRowsForNumber * old.past.numbers() &&
                 scalar((scores.anomaly.index({is_healthy_}) > kUsualAnomaly).mean(at::kDouble)) <
                     kManyAlarms / 2 &&
                 scalar((scores.energy - linear_.energy).index_select(0, rows).mean()) < 0;
    summary_->notices.push_back(
        keeps_old_ ? fmt::format("Training continues from {}, and calibrates it on the new rows.",
                                 options_->init)
                   : fmt::format("The new rows fit a new context better than that of {}, so "
                                 "training takes only its columns and settings.",
                                 options_->init));
    if (!keeps_old_) return;
    tracking_notices_.clear();
    model_->past = old.past;
    rows_ = follow(old.past, log_);
    innovations_ = old.past.innovations(rows_.memories, log_.x);
    const auto seen = model_->views(innovations_);
    linear_ = {.energy = seen.energy, .jolts = seen.jolts, .evidence = seen.evidence()};
  }

  void train_network() {
    const auto is_whole = innovations_.is_plain & is_healthy_;
    const auto is_validation = blocks_ % 4 == 3;
    model_->network =
        train_log_network(run_, *start_,
                          {.innovations = innovations_,
                           .steps = rows_.steps,
                           .whitening = model_->past.regression.whitening,
                           .training = (is_whole & ~is_validation).nonzero().flatten(),
                           .validation = (is_whole & is_validation).nonzero().flatten(),
                           .continues = keeps_old_ && start_->log->network},
                          *summary_);
  }

  void calibrate() {
    auto& model = *model_;
    const auto seen = model.views(innovations_);
    const auto count = model.past.numbers();
    const auto energy = model.network ? seen.energy : linear_.energy;
    const auto evidence = at::cat({linear_.evidence, seen.evidence().slice(1, 2 * count)}, 1);
    const auto averages =
        Lanes(log_.stretches).scan(at::zeros_like(evidence[0]), evidence, LogModel::averaged).after;
    // The least is what independent residuals would give.
    constexpr double kLeast = Tracker::kAverageRate / (2 - Tracker::kAverageRate);
    model.shift_scales = averages.index({is_healthy_})
                             .unflatten(1, {-1, 2, count})
                             .select(2, 0)
                             .square()
                             .mean(0)
                             .clamp_min(kLeast)
                             .sqrt();
    const auto statistics =
        model.statistics(at::cat({linear_.jolts, seen.jolts.slice(1, 1)}, 1), averages)
            .index({is_healthy_});
    model.tails = fit_tails(statistics);

    const auto validation = rows_for(/*validates=*/true);
    const auto references =
        model.network ? validation : at::cat({rows_for(/*validates=*/false), validation});
    model.held_out_energies =
        as_reference(energy.index_select(0, references)
                         .slice(0, 0, std::nullopt, 1 + references.numel() / kMostReferences));
    summarise(energy, validation);
    check_later_rows(statistics);
  }

  /// Logs have calm spells and restless ones, and the rate of false alarms should hold in both.
  [[nodiscard]] Tensor fit_tails(const Tensor& statistics) const {
    return fit_joint_tails(statistics, {.share = kTailShare},
                           {.share = kTailShare,
                            .runs = kBlocks,
                            .narrowest = narrowest_tail_,
                            .widest = kWidestTail});
  }

  void summarise(const Tensor& energy, const Tensor& validation) {
    auto& summary = *summary_;
    summary.notices.insert(summary.notices.end(), tracking_notices_.begin(),
                           tracking_notices_.end());
    summary.validation_rows = validation.numel();
    summary.training_rows = model_->network ? rows_for(/*validates=*/false).numel()
                                            : is_healthy_.sum().item<std::int64_t>();
    summary.baseline = "linear context";
    summary.chains.mixed = true;
    summary.validation_log_likelihood = mean_over_time(-energy.index_select(0, validation));
    summary.gain = mean_over_time((linear_.energy - energy).index_select(0, validation));
    if (!std::isfinite(summary.validation_log_likelihood.value))
      throw run_failed("the model's likelihood is not finite. Check the log for wild values.");
  }

  /// A rehearsal: calibrates on the first three quarters, and counts the alarms in the last.
  void check_later_rows(const Tensor& statistics) {
    const auto first = statistics.size(0) * 3 / 4;
    const auto later =
        joint_surprises(fit_tails(statistics.slice(0, 0, first)), statistics.slice(0, first));
    FitCheck check{.name = "later_alarms",
                   .value = scalar((later > kUsualAnomaly).mean(at::kDouble))};
    if (check.value > kManyAlarms)
      check.warning = fmt::format(
          "The log's last quarter is unlike the rest: judged by that, {:.0f}% of it would raise an "
          "alarm meant for 1%. Expect false alarms. Cut any fault out of the log, or train on a "
          "longer one.",
          100 * check.value);
    summary_->checks = {check};
  }

  /// Of rows that the linear context was not fitted to.
  struct HeldOut {
    Tensor energy;
    Tensor jolts;
    Tensor evidence;
  };

  const WarmStart* start_;
  const TrainOptions* options_;
  TrainingRun run_;
  std::shared_ptr<LogModel> model_ = std::make_shared<LogModel>();
  Summary* summary_;
  std::vector<std::string> tracking_notices_;
  OrderedLog log_;
  LogRows rows_;
  Tensor blocks_;
  Tensor is_healthy_;  // Whether a row has something in it, and no suspect.
  double narrowest_tail_ = 0;
  bool keeps_old_ = false;
  HeldOut linear_;
  Innovations innovations_;
};

}  // namespace

TrainResult train_log(const WarmStart& start) { return LogTraining(start).train(); }

}  // namespace ergon
