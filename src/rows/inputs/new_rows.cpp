// Trying a predictor on later rows and on new groups.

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
constexpr double kTimeShare = 0.3;      // Of what a time limit leaves, for each model.
constexpr double kFollowingGain = 0.9;  // Of the squared error, for a trend to be carried on.

class NewRows {
 public:
  NewRows(Predictor& model, const PredictorTask& task, const LabelledRows& rows, OwnStart start,
          TrainingRun& run)
      : model_(&model), task_(&task), rows_(&rows), start_(std::move(start)), run_(&run) {}

  void try_new_groups() {
    const auto& groups = rows_->groups;
    const auto is_held =
        hash_rows(groups.unsqueeze(1), next_seed(run_->generator)).remainder(kHeldGroups) == 0;
    const auto judged = rows_->where(is_held);
    const auto tried = attempt(~is_held, judged.x, Extrapolation::kNewGroup);
    if (!tried) return;
    const auto count = std::get<0>(at::_unique(judged.groups)).numel();
    model_->extrapolation->drift[Extrapolation::kNewGroup] = tried->drift;
    trial_.folds.worth =
        std::min(1.0, static_cast<double>(count) / static_cast<double>(trial_.x.size(0)));
    kinds_.push_back(
        fmt::format("{} whole groups by {}", count, in_quotes(task_->arrangement.group_name)));
  }

  void try_later_rows() {
    const auto& arrangement = task_->arrangement;
    const auto times = arrangement.times(rows_->x);
    const auto sorted = to_vector(std::get<0>(without_nans(times).sort()));
    const auto novelty = arrangement.clock.empty() ? Extrapolation::kAlways : Extrapolation::kLater;
    std::vector<Tensor> drifts;
    double follows = 0;
    std::int64_t count = 0;
    const auto time_at = [&](double share) {
      return sorted[std::llround(share * static_cast<double>(sorted.size() - 1))];
    };
    // Where few times differ, the last of them must still be tried.
    const auto last = std::ranges::lower_bound(sorted, sorted.back());
    if (last == sorted.begin()) return;
    for (std::size_t i = 0; i + 1 < kOrigins.size(); ++i) {
      const auto origin_at = [&](std::size_t place) {
        return place + 1 == kOrigins.size() ? sorted.back()
                                            : std::min(time_at(kOrigins[place]), last[-1]);
      };
      const auto later = ((times > origin_at(i)) & (times <= origin_at(i + 1))).nonzero().flatten();
      const auto judged = rows_->x.index_select(0, later.take(times.take(later).argsort(true, 0)));
      const auto tried = attempt(~(times > origin_at(i)), judged, novelty);
      if (!tried) continue;
      drifts.push_back(tried->drift);
      follows += tried->follows ? 1 : 0;
      count += judged.size(0);
    }
    if (drifts.empty()) return;
    auto& extrapolation = *model_->extrapolation;
    extrapolation.drift[novelty] = at::stack(drifts).mean(0);
    extrapolation.follows.masked_fill_(extrapolation.spreads == 0,
                                       follows / static_cast<double>(drifts.size()));
    trial_.folds.is_in_time = true;
    kinds_.push_back(
        fmt::format("{} later rows, {}", count,
                    arrangement.clock.empty()
                        ? "in the order of the file"
                        : "by " + list_names(model_->names_at(at::tensor(arrangement.clock)))));
  }

  [[nodiscard]] std::optional<Trial> result() {
    if (kinds_.empty()) return std::nullopt;
    trial_.rows = fmt::to_string(fmt::join(kinds_, " and "));
    return trial_;
  }

 private:
  struct Tried {
    Tensor drift;
    bool follows = false;  ///< Whether a trend in time went on.
  };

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

  std::optional<Tried> attempt(const Tensor& is_learnt, const Tensor& all_judged,
                               Extrapolation::Novelty novelty) {
    const auto learnt = rows_->where(is_learnt);
    if (learnt.x.size(0) < kFewestLearnt || all_judged.size(0) < kFewestJudged ||
        !run_->reporter.should_continue())
      return std::nullopt;
    const auto judged = all_judged.index_select(0, evenly_spaced(all_judged.size(0), kMostJudged));
    auto task = *task_;
    task.options = options_to_try();
    TrainingRun run(task.options);
    Predictor other;
    std::tie(other.columns, other.levels, other.targets, other.target_map, other.own_cells) =
        std::tie(model_->columns, model_->levels, model_->targets, model_->target_map,
                 model_->own_cells);
    MemberFolds folds;
    try {
      folds = task.deal(learnt, run);
      task.fit_context(other, folds, run);
    } catch (const Error&) {
      return std::nullopt;  // These rows alone vary too little.
    }
    auto start = start_;
    start.exchange();
    train_networks(run, task, folds, other);
    std::optional<Tried> tried;
    if (is_trained(other.summary)) {
      other.extrapolation->drift.copy_(model_->extrapolation->drift);
      const bool follows = novelty == Extrapolation::kLater && choose_to_follow(other, judged);
      fit_drift(other, novelty, judged);
      trial_.add(Trial::on(other, folds.x, judged));
      tried = {.drift = other.extrapolation->drift[novelty], .follows = follows};
    }
    start.exchange();
    return tried;
  }

  /// One that was cut far shorter than the model would say nothing about that.
  [[nodiscard]] bool is_trained(const Summary& summary) const {
    return run_->reporter.should_continue() && (summary.stop_reason != StopReason::time_limit ||
                                                5 * summary.steps > model_->summary.steps);
  }

  static bool choose_to_follow(const Predictor& model, const Tensor& x) {
    auto& extrapolation = *model.extrapolation;
    const auto errors_at = [&](double share) {
      extrapolation.follows.masked_fill_(extrapolation.spreads == 0, share);
      const auto errors = model.rough_forecast(x).estimates - x.index_select(1, model.targets);
      return errors.index_select(1, model.target_map->measured()).square().nanmean(0);
    };
    const auto flat = errors_at(0);
    const bool follows = scalar((errors_at(1) / flat).nanmean()) < kFollowingGain;
    extrapolation.follows.masked_fill_(extrapolation.spreads == 0, follows ? 1 : 0);
    return follows;
  }

  Predictor* model_;
  const PredictorTask* task_;
  const LabelledRows* rows_;
  OwnStart start_;
  TrainingRun* run_;
  Trial trial_;
  std::vector<std::string> kinds_;
};

}  // namespace

OwnStart::OwnStart(const std::shared_ptr<Potential>& own) {
  for (const auto& [name, tensor] : own ? tensors_of(*own) : NamedTensors())
    kept_.push_back(
        {.place = tensor, .values = tensor.detach().clone(), .is_trained = tensor.requires_grad()});
}

void OwnStart::exchange() {
  for (auto& [place, values, is_trained] : kept_) {
    const auto before = place.detach().clone();
    const bool was_trained = place.requires_grad();
    place.set_requires_grad(false).set_data(std::exchange(values, before).clone());
    place.set_requires_grad(std::exchange(is_trained, was_trained));
  }
}

std::optional<Trial> try_on_new_rows(Predictor& model, const PredictorTask& task,
                                     const LabelledRows& rows, const OwnStart& start,
                                     TrainingRun& run) {
  NewRows trials(model, task, rows, start, run);
  if (rows.groups.defined() && !task.folds_groups()) trials.try_new_groups();
  if (task.arrangement.is_ordered()) trials.try_later_rows();
  return trials.result();
}

}  // namespace ergon
