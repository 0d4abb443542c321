#include "rows/paging/fit.hpp"
#include "core/text/names.hpp"
#include "rows/history/context_fit.hpp"
#include "rows/history/network.hpp"
#include "training/checks.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kFewestRows = 50;
constexpr std::int64_t kCandidates = 5;
constexpr std::int64_t kMostSlots = 512;
constexpr std::int64_t kMostReferences = 5000;

constexpr double kTailShare = 0.1;
constexpr TailShape kEachTail{.share = kTailShare, .may_be_heavy = true};
/// Of the joint tail, which would be 0.43 in an endless, steady log.
constexpr double kWidestTail = 2.2;
constexpr double kSuspectExcess = 2;  // How far into that tail a hidden row is taken to be.
constexpr double kUsualAnomaly = 2;   // The alarm level at the default rate of 1%.
constexpr double kManyAlarms = 0.1;   // Ten times that rate.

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
  if (slots > kMostSlots)
    throw bad_input(
        "the columns have {} levels in all, and the limit in a log is {}. Leave some out.", slots,
        kMostSlots);
  require_within<std::int64_t>("the number of numeric columns besides the time",
                               continuous_columns(levels).numel() - 1, 1, LogModel::kMostNumbers);
}

/// A density of each row, whose context comes from the rows before it.
class LogPlan final : public PlanFor<LogModel> {
 public:
  using PlanFor::PlanFor;

  nlohmann::json settle_options() override {
    if (options_->potential.value_or("neural") != "neural" && options_->potential != "gaussian")
      throw bad_input(
          "with `time`, `potential` is neural, or gaussian for the linear context alone.");
    const auto find = [&](const std::string& name) {
      return static_cast<std::int64_t>(require_columns(fit_->columns, {name}, "the table")[0]);
    };
    places_ = {find(options_->time)};
    series_ = options_->series.empty() ? -1 : find(options_->series);
    if (series_ == places_[0]) throw bad_input("`time` and `series` name the same column.");
    for (std::int64_t j = 0; j < std::ssize(fit_->columns); ++j) {
      if (j != places_[0] && j != series_) places_.push_back(j);
    }
    if (series_ >= 0) run_->settings["series"] = model_->series = fit_->columns[series_];
    const auto places = at::tensor(places_);
    std::tie(model_->columns, model_->levels) =
        std::pair(model_->names_at(places), model_->levels_at(places));
    check_columns(model_->columns, model_->levels);
    if (const auto& old = fit_->start.log; old && old->has_own_energy)
      throw bad_input("{} has a potential of your own, which `init` cannot continue.",
                      options_->init);
    model_->has_own_energy = own_ != nullptr;
    run_->settings.update(method_.settings);
    run_->settings.update(log_network_settings(*options_));
    run_->settings["time"] = model_->columns[0];
    return {{"series", model_->series}, {"hidden", options_->hidden}, {"init", ""}};
  }

  void prepare() override {
    choose_rows();
    run_->reporter.report({.stage = "fitting the linear context"});
    std::vector<ColumnSpec> columns;
    for (std::size_t j = 0; const auto& name : model_->columns)
      columns.push_back({.name = name,
                         .levels = std::ssize(model_->levels[j++]),
                         .is_date = std::ranges::count(model_->dates, name) > 0});
    model_->context = Context::fit({.x = x_, .columns = columns, .places = {0}},
                                   /*is_in_time=*/true, run_->checkpoint, summary_->notices);
    fit_linear();
    if (fit_->start.log) consider_old_model();
  }

  void train() override {
    model_->network =
        train_log_network(*fit_, method_,
                          {.innovations = innovations_,
                           .steps = steps_,
                           .whitening = model_->past.regression.whitening,
                           .folds = Folds::in_time(innovations_.is_plain & is_healthy_),
                           .continues = keeps_old_ && fit_->start.log->network,
                           .own = own_,
                           .scales = model_->past.columns.widths * model_->past.columns.scales},
                          *summary_);
    if (!own_ && (!model_->network || !model_->network->has_correction()))
      note_unused(method_, *summary_);
  }

  void calibrate() override {
    run_->reporter.report({.stage = "calibrating"});
    auto& model = *model_;
    auto seen = model.views(innovations_);
    const auto energy = model.network ? seen.energy : linear_energy_;
    views_ = std::move(seen.residuals);
    views_[0] = linear_;
    model.calibration = std::make_shared<Calibration>(
        Calibration::statistics_for(views_[0].values.size(1), /*is_in_time=*/true), views_.size());
    auto scan = log_.scan();
    averages_ = model.averages(log_.ticks, views_, scan);
    const auto healthy = is_healthy_.nonzero().flatten();
    for (auto& view : views_) view = view.select(healthy);
    averages_ = averages_.index_select(0, healthy);
    model.calibration->fit(views_, averages_, kEachTail, joint_tail());

    const auto split = folds();
    const auto references =
        model.network ? split.validation : at::cat({split.training, split.validation});
    model.held_out_energies =
        as_reference(energy.index_select(0, references)
                         .slice(0, 0, std::nullopt, 1 + references.numel() / kMostReferences));
    model.references = at::empty({0, std::ssize(model.columns)}, at::kDouble);
    summarise(energy, split);

    auto whole = log_.scan();
    const auto& columns = model.past.columns;
    model.pager = fit_pager(log_, model.past, model.weigh(log_.ticks, whole).evidence,
                            (steps_ * columns.log_stretches(x_).exp()).amin(0));
    model.past.calendar = calendar_;
  }

  /// A rehearsal: calibrates on the first three quarters, and counts the alarms in the last.
  void check() override {
    const auto statistics = model_->calibration->statistics(views_, averages_);
    const auto first = statistics.size(0) * 3 / 4;
    const auto tails = fit_joint_tails(statistics.slice(0, 0, first), kEachTail, joint_tail());
    const auto later = joint_surprises(tails, statistics.slice(0, first));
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

 private:
  void choose_rows() {
    const auto all = fit_->rows();
    require_cells(all, fit_->columns, fit_->levels, "train");
    log_ = order_log(all.index_select(1, at::tensor(places_)),
                     series_ >= 0 ? all.select(1, series_) : Tensor(), model_->columns[0],
                     std::ranges::count(model_->dates, model_->columns[0]) > 0, summary_->notices);
    const auto count = log_.ticks.x.size(0);
    if (count < kFewestRows)
      throw bad_input("there are {} rows, and a model of a log needs at least {}. Add rows.", count,
                      kFewestRows);
    if (5 * log_.stretches.back() > count)
      throw bad_input(
          "the log restarts every few rows, so they have no past to learn from. Check `time` and "
          "`series`.");
    const auto numbers = continuous_columns(model_->levels).slice(0, 1).clone();
    auto& totals = model_->past.totals;
    if (has_clock()) totals = Totals::fit(log_.ticks, numbers);
    if (totals.places.numel() > 0)
      tracking_notices_.emplace_back(
          "totals", fmt::format("Totals, so they are judged by what they gain: {}.",
                                list_names(model_->names_at(totals.places))));
    auto scan = log_.scan();
    const auto given = totals.gains(log_.ticks, scan).x;
    const auto rest = has_clock() ? unseasoned(log_, given, numbers) : given;
    const auto [hidden, excursions] =
        find_suspects(log_, rest, numbers, model_->columns, summary_->notices);
    if (!own_) unseasoned_ = rest;
    hidden_ = hidden;
    x_ = given.masked_fill(hidden, NAN);
    is_healthy_ = (~hidden | given.isnan()).all(1) & ~given.slice(1, 1).isnan().all(1);
    model_->interval = log_.interval;
    // They may have been healthy after all, and so count as restless spells.
    for (const auto& block : excursions.tensor_split(Folds::kTimeBlocks))
      narrowest_tail_ = std::clamp(kSuspectExcess * scalar(block.mean(at::kDouble)) / kTailShare,
                                   narrowest_tail_, kWidestTail);
  }

  /// A user's energy is of the numbers themselves. An older run must find the context that it had.
  [[nodiscard]] bool has_clock() const {
    return !own_ && run_->checkpoint.began_at() == kFormatVersion;
  }

  /// Takes the model's context through the log, less its suspects.
  void follow() {
    const auto& past = model_->past;
    auto scan = log_.scan();
    auto gains = past.totals.gains(log_.ticks, scan);
    x_ = gains.x = gains.x.masked_fill(hidden_, NAN);
    rows_ = past.follow(log_.ticks, gains, scan);
    steps_ = rounding_steps(past.columns, x_);
  }

  /// Leaves the linear view of each block, from a fit to the others.
  void fit_linear() {
    auto& past = model_->past;
    auto tracking = fit_tracking(
        log_, x_, model_->columns, model_->levels,
        {.unseasoned = std::exchange(unseasoned_, {}), .clock = has_clock()}, tracking_notices_);
    tracking.past.totals = past.totals;
    past = tracking.past;
    calendar_ = tracking.whole;
    follow();
    const auto floors = noise_floors(steps_);
    const auto blocks = Folds::time_blocks(x_.size(0));
    std::array<std::vector<Tensor>, 3> parts;
    for (std::int64_t block = 0; block < Folds::kTimeBlocks; ++block) {
      const auto own = blocks == block;
      past.regression = fit_regression(past, rows_.select((~own).nonzero().flatten()), floors);
      const auto seen = model_->views(past.innovations(rows_.select(own.nonzero().flatten())));
      parts[0].push_back(seen.energy);
      parts[1].push_back(seen.residuals[0].energy);
      parts[2].push_back(seen.residuals[0].values);
    }
    past.regression = fit_regression(past, rows_, floors);
    run_->checkpoint.keep("past", past.tensors());
    if (run_->checkpoint.is_open()) follow();
    innovations_ = model_->innovations(rows_);
    linear_energy_ = at::cat(parts[0]);
    linear_ = model_->views(innovations_).residuals[0];
    linear_.energy = at::cat(parts[1]);
    linear_.values = at::cat(parts[2]);
  }

  /// Of the healthy rows: whole ones, unless those are few.
  [[nodiscard]] Folds folds() const {
    auto some = Folds::in_time(is_healthy_ & innovations_.is_plain);
    const auto all = Folds::in_time(is_healthy_);
    for (const auto side : {&Folds::training, &Folds::validation}) {
      if ((some.*side).numel() < kFewestRows / 5) some.*side = all.*side;
    }
    return some;
  }

  /// The old context stays, with its network, if the new rows look healthy to it and it fits them
  /// better. It may have been fitted to some of them, which flatters it little if it had many.
  void consider_old_model() {
    const auto& old = *fit_->start.log;
    auto ticks = log_.ticks;
    ticks.x = ticks.x.masked_fill(hidden_, NAN);
    auto scan = log_.scan();
    const auto scores = old.weigh(ticks, scan).scores;
    const auto rows = folds().validation;
    keeps_old_ = old.summary.training_rows + old.summary.validation_rows >=
                     kRowsForNumber * old.past.numbers() &&
                 scalar((scores.anomaly.index({is_healthy_}) > kUsualAnomaly).mean(at::kDouble)) <
                     kManyAlarms / 2 &&
                 scalar((scores.energy - linear_energy_).index_select(0, rows).mean()) < 0;
    summary_->notices.emplace_back(
        "warm_start",
        keeps_old_ ? fmt::format("Training continues from {}, and calibrates it on the new rows.",
                                 options_->init)
                   : fmt::format("The new rows fit a new context better than that of {}, so "
                                 "training takes only its columns and settings.",
                                 options_->init));
    if (!keeps_old_) return;
    tracking_notices_.clear();
    model_->past = old.past;
    model_->context = old.context;
    calendar_ = old.past.calendar;
    follow();
    innovations_ = model_->innovations(rows_);
    const auto seen = model_->views(innovations_);
    linear_energy_ = seen.energy;
    linear_ = seen.residuals[0];
  }

  /// Logs have calm spells and restless ones, and the rate of false alarms should hold in both.
  [[nodiscard]] TailShape joint_tail() const {
    return {.share = kTailShare,
            .runs = Folds::kTimeBlocks,
            .narrowest = narrowest_tail_,
            .widest = kWidestTail};
  }

  void summarise(const Tensor& energy, const Folds& split) {
    auto& summary = *summary_;
    std::ranges::copy(tracking_notices_, std::back_inserter(summary.notices));
    summary.validation_rows = split.validation.numel();
    summary.training_rows =
        model_->network ? split.training.numel() : is_healthy_.sum().item<std::int64_t>();
    summary.baseline = "linear context";
    summary.validation_log_likelihood = split.mean_of(-energy.index_select(0, split.validation));
    summary.gain = split.mean_of((linear_energy_ - energy).index_select(0, split.validation));
  }

  const TrainOptions* options_ = &fit_->options();
  ConditionalMethod method_{*options_, kCandidates};
  std::vector<std::int64_t> places_;  // Of the model's columns in the table.
  std::int64_t series_ = -1;
  Notices tracking_notices_;
  OrderedLog log_;
  Tensor hidden_;  // The suspects among its cells.
  Tensor x_;       // Its cells less those, with gains in place of totals.
  Tensor steps_;   // What those numbers were rounded to, in z.
  Tensor unseasoned_;
  LogRows rows_;
  Calendar calendar_;  // Of all periods. Until the end, the model has that for held-out ones.
  Tensor is_healthy_;  // Whether a row has something in it, and no suspect.
  double narrowest_tail_ = 0;
  bool keeps_old_ = false;
  Innovations innovations_;
  // Of each row, by a linear context that was not fitted to it.
  Tensor linear_energy_;
  Residuals linear_;
  // Of the healthy rows.
  Calibration::Views views_;
  Tensor averages_;
};

}  // namespace

std::unique_ptr<RowPlan> plan_log(RowFit& fit, std::shared_ptr<Potential> own) {
  return std::make_unique<LogPlan>(fit, std::move(own));
}

}  // namespace ergon
