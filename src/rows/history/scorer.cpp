#include "rows/history/scorer.hpp"

#include "core/lanes.hpp"
#include "core/text/names.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kStepsToJudgeBy = 30;
constexpr double kRangeWidth = 2.5758;  // In deviations, for `Blame::kLevel`.

}  // namespace

LogScorer::LogScorer(const LogModel& model)
    : model_(&model), start_(model.start()[0]), remember_(model.past.filter.recurrence()) {}

double LogScorer::step_to(Series& series, double time) {
  const auto& interval = model_->interval;
  const double step = time - series.time;
  std::isnan(time) ? void(++counts_.untimed) : void(series.time = time);
  if (!std::isnan(step)) ++counts_.steps;
  if (step > interval.longest_step) ++counts_.gaps;
  if (step < 0) ++counts_.backward;
  if (step == 0) ++counts_.repeated;
  if (step > 0 && 3 * step < interval.usual_step) ++counts_.short_steps;
  return step;
}

Scores LogScorer::score(const Tensor& x, std::span<const std::int64_t> series) {
  has_series_ = !series.empty();
  restarts_ = at::empty({x.size(0)}, at::kBool);
  places_ = at::empty({x.size(0)}, at::kLong);
  const auto places = values_of<std::int64_t>(places_);
  // A lane is a stretch of one series with no restart in it.
  std::vector<std::int64_t> lane_at;
  std::vector<Tensor> starts;
  std::map<std::int64_t, std::int64_t> last_places;
  for (std::int64_t row = 0; const double time : to_vector(x.select(1, 0))) {
    const auto id = series.empty() ? 0 : series[row];
    if (id >= std::ssize(series_)) series_.resize(id + 1);
    auto& own = series_[id];
    const auto [last, is_first] = last_places.emplace(id, 0);
    const double step = step_to(own, time);
    const bool restarts = model_->interval.restarts(step) || (is_first && !own.state.defined());
    const auto lane = is_first || restarts ? std::ssize(starts) : lane_at[last->second];
    if (is_first || restarts) starts.push_back(restarts ? start_ : own.state);
    lane_at.insert(lane_at.end(), 1 + model_->interval.skipped(step), lane);
    values_of<bool>(restarts_)[row] = restarts;
    places[row++] = last->second = std::ssize(lane_at) - 1;
  }
  x_ = x.new_full({std::ssize(lane_at), x.size(1)}, NAN).index_copy_(0, places_, x);

  const Lanes lanes(lane_at);
  const auto states = at::stack(starts);
  const auto width = states.size(1) - model_->calibration->memories() * model_->past.numbers();
  const auto memories =
      lanes.scan(states.slice(1, 0, width), model_->past.columns.encode(x_), remember_);
  memories_ = memories.before;
  views_ = model_->views(model_->innovations(memories_, x_));
  averages_ = lanes
                  .scan(states.slice(1, width), model_->calibration->evidence(views_.residuals),
                        Calibration::averaged)
                  .after;
  for (const auto& [id, place] : last_places)
    series_[id].state = at::cat({memories.after[place], averages_[place]});
  const auto [energy, p_value, anomaly] = model_->scores(views_, averages_);
  return {.energy = energy.take(places_),
          .p_value = p_value.take(places_),
          .anomaly = anomaly.take(places_)};
}

nlohmann::json LogScorer::memory() const {
  auto all = nlohmann::json::array();
  for (const auto& [state, time] : series_)
    all.push_back({{"state", to_vector(state.defined() ? state : start_)}, {"time", time}});
  return all;
}

void LogScorer::recall(const nlohmann::json& memory) {
  series_.clear();
  for (const auto& own : memory) {
    const auto state = at::tensor(own.at("state").get<std::vector<double>>());
    TORCH_CHECK(state.sizes() == start_.sizes());
    series_.push_back(
        {.state = state, .time = own["time"].is_number() ? own["time"].get<double>() : NAN});
  }
}

Blame LogScorer::blame(const Tensor& rows) const {
  const auto [columns, rest] = model_->culprits(views_, averages_, places_.take(rows));
  const auto expected = expectations(rows);
  const auto own = [places = columns.unsqueeze(1)](const Tensor& values) {
    return values.gather(1, places).squeeze(1);
  };
  return {.columns = columns,
          .expected = own(expected.mean),
          .low = own(expected.low),
          .high = own(expected.high),
          .is_alone = model_->calibration->anomaly(rest) < Blame::kOrdinary};
}

Imputation LogScorer::expectations(const Tensor& rows) const {
  const auto& [columns, filter, envelope, regression] = model_->past;
  const auto some = [&](const Tensor& values) {
    return values.index_select(0, places_.take(rows));
  };
  const auto& linear = views_.linear;
  const Memory memory(some(memories_), model_->past.numbers());
  const auto last = views_.residuals.back().select(places_.take(rows));
  const auto [distances, precisions] = last.given_the_others(last.values, last.deviations);
  // A prediction follows a shift, and would then seem to approve of it.
  const auto has_shifted =
      ((memory.average - memory.level).abs() > filter.limits) & ~filter.wanders();
  const auto centres = at::where(
      has_shifted, memory.level + filter.offsets(memory, columns.encode(some(x_))),
      some(linear.prediction) + some(linear.widening) * (some(linear.residuals) - distances));
  const auto reach = kRangeWidth * at::where(has_shifted, regression.spreads,
                                             some(linear.widening) / precisions.sqrt());

  const auto levels = at::empty_like(memory.slots);
  for (std::int64_t g = 0; g < levels.size(1); ++g) {
    const auto count = columns.level_counts[g].item<std::int64_t>();
    levels.select(1, g).copy_(
        regression.switch_costs.narrow(1, columns.first_slots[g].item<std::int64_t>(), count)
            .argmin(1)
            .take((memory.slots.select(1, g) + 1).to(at::kLong)));
  }
  return {.mean = model_->as_columns(columns.decode(centres), levels),
          .low = model_->as_columns(columns.decode(centres - reach), NAN * levels),
          .high = model_->as_columns(columns.decode(centres + reach), NAN * levels)};
}

Tensor LogScorer::departures(const Tensor& rows) const {
  const auto& past = model_->past;
  const auto places = places_.take(rows);
  const Memory memory(memories_.index_select(0, places), past.numbers());
  const auto cells = past.columns.encode(x_.index_select(0, places));
  const auto z = cells.slice(1, 0, past.numbers()) - past.filter.offsets(memory, cells);
  return model_->as_columns((z - memory.level) / past.regression.spreads,
                            views_.linear.switch_costs.index_select(0, places).clamp_max(20));
}

Notices LogScorer::notices() const {
  const auto time = in_quotes(model_->columns[0]);
  Notices notices;
  if (counts_.gaps > 0)
    notices.emplace_back(
        "time_gaps",
        fmt::format("{0} has a gap {2}, where it steps by over {1}. The model starts afresh after "
                    "each such gap.",
                    time, model_->interval.spell(model_->interval.longest_step),
                    how_often(counts_.gaps)));
  if (counts_.backward > 0)
    notices.emplace_back(
        "time_goes_back",
        fmt::format("{} goes back {}. The model takes that for a restart, and starts afresh.", time,
                    how_often(counts_.backward)));
  if (counts_.repeated > 0)
    notices.emplace_back("repeated_times",
                         fmt::format("{} repeats {}. Such rows are taken in the file's order.",
                                     time, how_often(counts_.repeated)));
  if (counts_.untimed > 0)
    notices.emplace_back(
        "missing_times",
        fmt::format("{} is missing {}. Such a row is taken to follow the one before.", time,
                    how_often(counts_.untimed)));
  if (2 * counts_.short_steps > std::max(counts_.steps, kStepsToJudgeBy))
    notices.emplace_back(
        "faster_than_training",
        fmt::format("Most rows come far sooner than in training, where {} stepped by {}, so "
                    "the scores may mislead. Train on a log at this pace.",
                    time, model_->interval.spell(model_->interval.usual_step)));
  return notices;
}

std::string LogScorer::fault() const {
  if (!model_->series.empty() && !has_series_ &&
      3 * counts_.repeated > std::max(counts_.steps, kStepsToJudgeBy))
    return fmt::format(
        "{} repeats in many rows, as in the log of several machines. Add the column {}, which "
        "tells them apart.",
        in_quotes(model_->columns[0]), in_quotes(model_->series));
  if (2 * (counts_.gaps + counts_.backward) <= std::max(counts_.steps, kStepsToJudgeBy)) return {};
  const auto time = in_quotes(model_->columns[0]);
  if (counts_.gaps > 2 * counts_.backward + counts_.steps / 4)
    return fmt::format(
        "{} steps by more than {} in most rows, where in training it stepped by {}, so no "
        "row has a past to be judged by. Give it in the same unit and at the same pace.",
        time, model_->interval.spell(model_->interval.longest_step),
        model_->interval.spell(model_->interval.usual_step));
  return fmt::format(
      "{} goes back or jumps in most rows, so they have no past to be judged by. Sort the rows by "
      "it, oldest first.",
      time);
}

}  // namespace ergon
