#include "rows/history/scorer.hpp"

#include "core/options.hpp"
#include "core/text/names.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kStepsToJudgeBy = 30;
constexpr double kRangeWidth = 2.5758;  // In deviations, for `Blame::kLevel`.

}  // namespace

LogScorer::LogScorer(const LogModel& model) : model_(&model), rates_{defaults::kRate} {}

double LogScorer::step_to(double& latest, double time) {
  const auto& interval = model_->interval;
  const double step = time - latest;
  std::isnan(time) ? void(++counts_.untimed) : void(latest = time);
  if (!std::isnan(step)) ++counts_.steps;
  if (step > interval.longest_step) ++counts_.gaps;
  if (step < 0) ++counts_.backward;
  has_gone_back_ |= -step > (interval.is_in_seconds ? 3600 : 0);
  if (step == 0) ++counts_.repeated;
  if (step > 0 && 3 * step < interval.usual_step) ++counts_.short_steps;
  return step;
}

void LogScorer::run(const Ticks& ticks, std::vector<std::int64_t> series) {
  scan_.begin(std::move(series));
  x_ = ticks.x;
  pass_ = model_->pass(ticks, scan_);
  episodes_.clear();
  for (const double rate : rates_)
    episodes_.push_back(model_->pager.episodes(ticks, pass_.urgencies,
                                               at::scalar_tensor(rate, at::kDouble), scan_));
}

Tensor LogScorer::start() {
  const auto none = at::zeros({1, 1}, at::kDouble);
  run({.x = at::zeros({1, std::ssize(model_->columns)}, at::kDouble),
       .paces = none + 1,
       .restarts = none,
       .is_skipped = none},
      {0});
  scan_.forget(0);
  return scan_.start();
}

Scores LogScorer::score(const Tensor& x, std::span<const std::int64_t> series) {
  has_series_ = !series.empty();
  const auto timed = x.clone(at::MemoryFormat::Contiguous);
  const auto steps = at::empty({x.size(0)}, at::kDouble);
  const auto cells = values_of(timed);
  for (std::size_t row = 0; double& step : values_of(steps)) {
    const auto id = series.empty() ? 0 : series[row];
    if (id >= std::ssize(times_)) times_.resize(id + 1, NAN);
    double& time = cells[row++ * x.size(1)];
    step = step_to(times_[id], time);
    time = times_[id];
  }
  Tensor rows;
  const auto ticks = model_->interval.ticks(timed, steps, rows);
  places_ = (ticks.is_skipped.flatten() == 0).nonzero().flatten();
  std::vector<std::int64_t> of_ticks;
  of_ticks.reserve(rows.numel());
  for (const auto row : values_of<std::int64_t>(rows))
    of_ticks.push_back(series.empty() ? 0 : series[row]);
  run(ticks, std::move(of_ticks));
  const auto& [energy, p_value, anomaly] = pass_.scores;
  return {.energy = energy.take(places_),
          .p_value = p_value.take(places_),
          .anomaly = anomaly.take(places_)};
}

Paging LogScorer::paging(std::size_t rate) const {
  const auto episodes = episodes_.at(rate).index_select(0, places_);
  Paging paging{.readings = episodes.slice(1, 0, Paging::kFields).contiguous()};
  const auto rows = episodes.select(1, Paging::kEpisode).nonzero().flatten();
  if (rows.numel() == 0) return paging;
  const auto blame = model_->culprits(pass_, episodes_[rate], places_.take(rows));
  const auto owners = episodes.index_select(0, rows).slice(1, Paging::kFields);
  const auto weights = pass_.urgencies.each.index_select(0, places_.take(rows));
  const auto is_sign = (owners > 0) & (weights > 0);
  const auto own = [&](const Tensor& all) { return all.masked_select(is_sign).to(at::kLong); };
  const auto opens = (at::arange(owners.size(1)) == blame.leading) &
                     (owners == episodes.index_select(0, rows).narrow(1, Paging::kOpened, 1));
  const auto fields = at::stack(
      {own(rows.unsqueeze(1)), own(owners), own(blame.columns), own(blame.troubles), own(opens)},
      1);
  for (auto field = values_of<std::int64_t>(fields);
       const double weight : to_vector(weights.masked_select(is_sign))) {
    paging.signs.push_back({.row = field[0],
                            .episode = field[1],
                            .column = field[2],
                            .trouble = static_cast<Trouble>(field[3]),
                            .weight = weight,
                            .opens = field[4] > 0});
    field = field.subspan(fields.size(1));
  }
  return paging;
}

nlohmann::json LogScorer::memory() const {
  auto all = nlohmann::json::array();
  if (times_.empty()) return all;
  const auto states = at::cat({at::tensor(times_).unsqueeze(1), scan_.states()}, 1);
  for (const auto& state : states.unbind()) all.push_back(to_vector(state));
  return all;
}

void LogScorer::recall(const nlohmann::json& memory) {
  const auto size = 1 + start().size(1);
  std::vector<double> values;
  for (const auto& state : memory) {
    TORCH_CHECK(std::ssize(state) == size);
    // JSON has no NaN.
    for (const auto& value : state) values.push_back(value.is_null() ? NAN : value.get<double>());
  }
  const auto states = at::tensor(values).view({-1, size});
  times_ = to_vector(states.select(1, 0));
  scan_.set_states(states.slice(1, 1));
}

void LogScorer::forget(std::int64_t series) {
  if (series < std::ssize(times_)) times_[series] = NAN;
  scan_.forget(series);
}

Blame LogScorer::blame(const Tensor& rows) const {
  const auto culprits = model_->culprits(pass_, episodes_[0], places_.take(rows));
  const auto columns = culprits.columns.gather(1, culprits.leading).squeeze(1);
  const auto expected = expectations(rows);
  const auto own = [places = columns.unsqueeze(1)](const Tensor& values) {
    return values.gather(1, places).squeeze(1);
  };
  return {.columns = columns,
          .expected = own(expected.mean),
          .low = own(expected.low),
          .high = own(expected.high),
          .is_alone = model_->calibration->anomaly(culprits.rest) < Blame::kOrdinary};
}

Imputation LogScorer::expectations(const Tensor& rows) const {
  const auto& past = model_->past;
  const auto& [columns, filter, regression] = std::tie(past.columns, past.filter, past.regression);
  const auto some = [&](const Tensor& values) {
    return values.index_select(0, places_.take(rows));
  };
  const auto& linear = pass_.views.linear;
  const auto own = pass_.rows.select(places_.take(rows));
  const Memory memory(own.memories, past.numbers());
  const auto last = pass_.views.residuals.back().select(places_.take(rows));
  const auto [distances, precisions] = last.given_the_others(last.values, last.deviations);
  // A prediction follows a shift, and would then seem to approve of it.
  const auto has_shifted =
      ((memory.average - memory.level).abs() > filter.limits) & ~filter.wanders();
  const auto centres = at::where(has_shifted, memory.level + past.offsets(own),
                                 own.season.offsets + some(linear.prediction) +
                                     some(linear.widening) * (some(linear.residuals) - distances));
  const auto reach = kRangeWidth * at::where(has_shifted, regression.spreads * own.season.spreads,
                                             some(linear.widening) / precisions.sqrt());

  const auto levels = at::empty_like(memory.slots);
  for (std::int64_t g = 0; g < levels.size(1); ++g) {
    const auto count = columns.level_counts[g].item<std::int64_t>();
    levels.select(1, g).copy_(
        regression.switch_costs.narrow(1, columns.first_slots[g].item<std::int64_t>(), count)
            .argmin(1)
            .take((memory.slots.select(1, g) + 1).to(at::kLong)));
  }
  const auto cells = [&](const Tensor& z, const Tensor& categories) {
    const auto all = model_->as_columns(columns.decode(z), categories);
    // A total is its last reading and the gain since.
    const auto& totals = past.totals.places;
    return all.index_copy(
        1, totals,
        some(x_).index_select(1, totals) + (all - own.x).index_select(1, totals) * own.spans);
  };
  return {.mean = cells(centres, levels),
          .low = cells(centres - reach, NAN * levels),
          .high = cells(centres + reach, NAN * levels)};
}

Tensor LogScorer::departures(const Tensor& rows) const {
  const auto& past = model_->past;
  const auto places = places_.take(rows);
  const Memory memory(pass_.rows.memories.index_select(0, places), past.numbers());
  const auto cells = pass_.rows.cells.index_select(0, places);
  const auto z = cells.slice(1, 0, past.numbers()) - past.filter.offsets(memory, cells);
  return model_->as_columns((z - memory.level) / past.regression.spreads,
                            pass_.views.linear.switch_costs.index_select(0, places).clamp_max(20));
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
