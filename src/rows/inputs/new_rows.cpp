// Trying a predictor on later rows and on new groups.

#include <deque>

#include "core/hash.hpp"
#include "core/text/names.hpp"
#include "rows/inputs/trial.hpp"

namespace ergon {
namespace {

/// Shares of the rows, in order of time. A model learns up to each, and is tried up to the next.
/// One stretch alone may be a calm season.
constexpr std::array kOrigins{0.6, 0.8, 1.0};
constexpr std::int64_t kHeldGroups = 4;  // One in so many.
constexpr std::int64_t kFewestLearnt = 60;
constexpr std::int64_t kFewestJudged = 20;
constexpr std::int64_t kMostJudged = 3000;
constexpr double kTimeShare = 0.3;  // Of what a time limit leaves, for each model.
constexpr double kFewOutside = 0.05;
constexpr double kLeastGain = 0.01;  // In nats a row, over holding the last level.
constexpr double kWorstRow = 5;      // Nats past the median. One wild row must not choose.

/// How later rows read the calendar. By default, as the last time of training.
struct Outlook {
  bool follows = false;  ///< Whether a trend goes on.
  Tensor forgotten;

  void apply_to(const Predictor& model) const {
    auto& extrapolation = *model.extrapolation;
    extrapolation.follows.masked_fill_(extrapolation.spreads == 0, follows ? 1 : 0);
    extrapolation.forgotten.copy_(forgotten);
  }
};

/// The verdict does not speak for rows that are outside, unless those are many.
Tensor ordinary(const Predictor& model, const Tensor& x) {
  const auto is_outside = model.is_outside(x);
  return scalar(is_outside.mean(at::kDouble)) < kFewOutside ? x.index({~is_outside}) : x;
}

/// Each stretch's mean energy under that outlook, with the drift that it needs.
Tensor losses_under(const Outlook& outlook, std::vector<HeldOut>& stretches) {
  for (const auto& one : stretches) outlook.apply_to(*one.model);
  fit_drift(stretches, Extrapolation::kLater);
  return over(stretches, [](const HeldOut& one) {
    const auto energies = one.model->marginal_energy(one.judged);
    return energies.minimum(energies.median() + kWorstRow).mean().view({1});
  });
}

class NewRows {
 public:
  NewRows(Predictor& model, const PredictorTask& task, const LabelledRows& rows, OwnStart start,
          TrainingRun& run)
      : model_(&model), task_(&task), rows_(&rows), start_(std::move(start)), run_(&run) {}

  void try_new_groups() {
    const auto is_held =
        hash_rows(rows_->groups.unsqueeze(1), next_seed(run_->generator)).remainder(kHeldGroups) ==
        0;
    const auto judged = rows_->where(is_held);
    std::vector<HeldOut> held;
    hold_out(~is_held, judged.x.index_select(0, judged.groups.argsort(/*stable=*/true, 0)), held);
    if (held.empty()) return;
    adopt(held, Extrapolation::kNewGroup);
    const auto count = std::get<0>(at::_unique(judged.groups)).numel();
    trial_.worth =
        std::min(1.0, static_cast<double>(count) / static_cast<double>(trial_.x.size(0)));
    kinds_.push_back(
        fmt::format("{} whole groups by {}", count, in_quotes(task_->arrangement.group_name)));
  }

  void try_later_rows() {
    auto stretches = later_stretches();
    if (stretches.empty()) return;
    const auto& clock = task_->arrangement.clock;
    // A user's energy reads the calendar in its own way.
    if (!clock.empty() && !task_->own) {
      const auto outlook = best_outlook(stretches);
      for (const auto& one : stretches) outlook.apply_to(*one.model);
      outlook.apply_to(*model_);
    }
    const auto count =
        adopt(stretches, clock.empty() ? Extrapolation::kAlways : Extrapolation::kLater);
    trial_.is_later = true;
    kinds_.push_back(fmt::format("{} later rows, {}", count,
                                 clock.empty()
                                     ? "in the order of the file"
                                     : "by " + list_names(model_->names_at(at::tensor(clock)))));
  }

  [[nodiscard]] std::optional<Trial> result() {
    if (kinds_.empty()) return std::nullopt;
    trial_.folds.is_in_time = true;
    trial_.rows = fmt::to_string(fmt::join(kinds_, " and "));
    return trial_;
  }

 private:
  std::vector<HeldOut> later_stretches() {
    std::vector<HeldOut> stretches;
    const auto times = task_->arrangement.times(rows_->x);
    const auto sorted = to_vector(std::get<0>(without_nans(times).sort()));
    if (sorted.empty() || sorted.front() == sorted.back()) return stretches;
    // Where few times differ, the last of them must still be tried.
    const double last_but_one = std::ranges::lower_bound(sorted, sorted.back())[-1];
    const auto origin_at = [&](std::size_t place) {
      const auto row = std::llround(kOrigins[place] * static_cast<double>(sorted.size() - 1));
      return place + 1 == kOrigins.size() ? sorted.back() : std::min(sorted[row], last_but_one);
    };
    for (std::size_t i = 0; i + 1 < kOrigins.size(); ++i) {
      const auto later = ((times > origin_at(i)) & (times <= origin_at(i + 1))).nonzero().flatten();
      hold_out(~(times > origin_at(i)),
               rows_->x.index_select(0, later.take(times.take(later).argsort(/*stable=*/true, 0))),
               stretches);
    }
    return stretches;
  }

  [[nodiscard]] Outlook best_outlook(std::vector<HeldOut>& stretches) const {
    Outlook best{.forgotten = at::zeros({std::ssize(task_->columns)}, at::kBool)};
    std::vector<Outlook> others{{.follows = true, .forgotten = best.forgotten}};
    for (const auto& set : task_->arrangement.forgettable(task_->columns).unbind())
      others.push_back({.forgotten = set});
    const auto usual = losses_under(best, stretches);
    for (double highest = kLeastGain; const auto& outlook : others) {
      const auto gains = usual - losses_under(outlook, stretches);
      // It must hold in every stretch, since a break in one favours whatever is vaguest.
      if (const double gain = scalar(gains.mean()); gain > highest && scalar(gains.min()) > 0)
        std::tie(best, highest) = std::tie(outlook, gain);
    }
    return best;
  }

  /// Gives the model the drift that these need, and adds them to the trial. Counts their rows.
  std::int64_t adopt(std::vector<HeldOut>& held, Extrapolation::Novelty novelty) {
    model_->extrapolation->drift[novelty] = fit_drift(held, novelty);
    return over(held,
                [&](const HeldOut& one) {
                  trial_.add(Trial::on(one));
                  return one.judged;
                })
        .size(0);
  }

  /// With no checkpoint, since a resumed run can do this anew, and with no correction.
  [[nodiscard]] TrainOptions options_to_try() const {
    auto options = task_->options;
    options.checkpoint.clear();
    options.resume = false;
    if (!task_->own) options.potential = "mixture";
    if (options.time_limit)
      options.time_limit.emplace(kTimeShare * std::max(0.0, run_->deadline.seconds_left()));
    options.progress = [this](const Progress& progress) {
      run_->reporter.report(
          {.stage = "trying it on new rows", .done = progress.done, .total = progress.total});
      return !run_->reporter.is_stopped();
    };
    return options;
  }

  /// Fits another model and adds it to those `held`, if the rows and the time allow.
  void hold_out(const Tensor& is_learnt, const Tensor& judged, std::vector<HeldOut>& held) {
    const auto learnt = rows_->where(is_learnt);
    const auto targets = learnt.x.index_select(1, model_->targets);
    if (scalar((~targets.isnan()).sum(0).min()) < kFewestLearnt || judged.size(0) < kFewestJudged ||
        !run_->reporter.should_continue())
      return;
    auto task = *task_;
    task.options = options_to_try();
    TrainingRun run(task.options);
    auto& other = others_.emplace_back();
    std::tie(other.columns, other.levels, other.targets, other.target_map, other.own_cells) =
        std::tie(model_->columns, model_->levels, model_->targets, model_->target_map,
                 model_->own_cells);
    MemberFolds folds;
    auto own = start_;
    own.exchange();
    try {
      folds = task.deal(learnt, run);
      task.fit_context(other, folds, run);
      train_networks(run, task, folds, other);
    } catch (const Error&) {
      other.extrapolation = nullptr;  // These rows alone vary too little, or have too many gaps.
    }
    own.exchange();
    if (!other.extrapolation || !is_trained(other.summary)) return;
    other.extrapolation->drift.copy_(model_->extrapolation->drift);
    held.push_back({.model = &other,
                    .learnt = folds.x,
                    .judged = ordinary(
                        other, judged.index_select(0, evenly_spaced(judged.size(0), kMostJudged))),
                    .own = own});
  }

  /// One that was cut far shorter than the model would say nothing about that.
  [[nodiscard]] bool is_trained(const Summary& summary) const {
    return run_->reporter.should_continue() && (summary.stop_reason != StopReason::time_limit ||
                                                5 * summary.steps > model_->summary.steps);
  }

  Predictor* model_;
  const PredictorTask* task_;
  const LabelledRows* rows_;
  OwnStart start_;
  TrainingRun* run_;
  std::deque<Predictor> others_;
  Trial trial_;
  std::vector<std::string> kinds_;
};

}  // namespace

std::optional<Trial> try_on_new_rows(Predictor& model, const PredictorTask& task,
                                     const LabelledRows& rows, const OwnStart& start,
                                     TrainingRun& run) {
  NewRows trials(model, task, rows, start, run);
  if (rows.groups.defined() && !task.folds_groups()) trials.try_new_groups();
  if (task.arrangement.is_ordered()) trials.try_later_rows();
  return trials.result();
}

}  // namespace ergon
