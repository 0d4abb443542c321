#include "evaluation/watch.hpp"

#include <arrow/record_batch.h>

#include <ranges>
#include "core/limits.hpp"
#include "io/batches.hpp"

namespace ergon::report {
namespace {

constexpr std::int64_t kRecentRows = 500;  // That a live stream's alarms are counted over.

/// The first calls of many kernels are slow, and the first row should not wait for them.
std::unique_ptr<Scorer> warmed_up(const RowModel& model, const Watch::Settings& settings) {
  if (settings.is_live) {
    const auto trial = model.scorer();
    const auto row = model.has_clock() ? at::zeros({1, std::ssize(model.columns)}, at::kDouble)
                                       : model.references.slice(0, 0, 1);
    trial->score(row, {});
    io::to_text(io::to_batch(model.columns, row)->column(0));
    if (settings.blames) std::ignore = trial->blame(at::arange(row.size(0)));
  }
  return model.scorer();
}

}  // namespace

Watch::Watch(const Model& model, const Settings& settings, ProgressReporter& reporter)
    : model_(&model),
      settings_(settings),
      reporter_(&reporter),
      scorer_(warmed_up(model.stored(), settings)),
      reader_(io::open_rows(settings.data, model, settings.format, settings.weights,
                            settings.is_live ? reporter.keeps_waiting() : nullptr)),
      all_(model, settings.rate),
      recent_(all_) {
  reporter.report_notices(reader_.uncounted_notice());
  const auto& series = model.stored().series;
  if (series.empty()) return;
  series_column_ = find_column(reader_.heading().columns, series, reader_.heading().file);
  if (!series_column_)
    reporter.notice("no_series",
                    fmt::format("There is no column {}, so all rows are taken for one series.",
                                in_quotes(series)));
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Episode, series, start, end, rows, peak, votes)

void Watch::resume(const nlohmann::json& state) {
  bookmark_.emplace(reader_, series_column_, state.is_null() ? state : state.at("bookmark"));
  if (state.is_null()) return;
  scorer_->recall(state.at("memory"));
  for (const auto& name : state.at("series")) series_.add(name.get<std::string>());
  state.at("episodes").get_to(open_);
  for (auto& [id, episode] : open_) episode.is_resumed = true;
}

nlohmann::json Watch::state() const {
  return {{"bookmark", bookmark_ ? bookmark_->save() : nlohmann::json()},
          {"memory", scorer_->memory()},
          {"series", series_.names()},
          {"episodes", open_}};
}

void Watch::number_series(Step& step) {
  if (!series_column_) return;
  const auto cells = io::to_text(step.block.cells->column(static_cast<int>(*series_column_)));
  for (std::int64_t row = 0; row < cells->length(); ++row) {
    const auto name = cells->IsNull(row) ? std::string_view() : trim(cells->GetView(row));
    if (series_.size() == kMostLevels && series_.find(name) == Vocabulary::kUnknown)
      step.block.faults.emplace(
          row, fmt::format("{}, {}: there are more than the limit of {} series.",
                           reader_.heading().file, step.block.places(row), kMostLevels));
    if (!step.block.faults.contains(row)) step.series.push_back(series_.add(name));
  }
}

void Watch::score(Step& step) {
  auto& block = step.block;
  const auto leave_out_faults = [&] {
    const auto is_good = at::ones({block.rows.size(0)}, at::kBool);
    for (const auto& [row, message] : block.faults) {
      if (!settings_.is_live) throw bad_input("{}", message);
      is_good[row] = false;
    }
    step.rows = is_good.nonzero().flatten();
    step.x = block.rows.index_select(0, step.rows);
    if (step.x.size(0) > 0) step.scores = scorer_->score(step.x, step.series);
  };
  leave_out_faults();
  if (step.x.size(0) == 0) return;
  // Only a category can be ruled out. A log's energies are always finite.
  const bool has_levels = continuous_columns(model_->levels()).numel() < step.x.size(1);
  const auto& energy = step.scores.energy;
  const auto bad =
      step.rows.masked_select(~(energy.isfinite() | ((energy == INFINITY) & has_levels)));
  if (bad.numel() == 0) return;
  for (const auto row : values_of<std::int64_t>(bad))
    block.faults.emplace(
        row, fmt::format("{}, {}: a cell is too large to compute with. Fix or delete the row.",
                         reader_.heading().file, step.block.places(row)));
  leave_out_faults();
}

void Watch::count_alarms(const Step& step) {
  const auto departures = step.alarms.numel() > 0 ? scorer_->departures(step.alarms) : Tensor();
  all_.add(step.x.size(0), departures);
  if (!settings_.is_live) return;
  recent_.add(step.x.size(0), departures);
  if (recent_.rows < kRecentRows) return;
  const auto notice = recent_.notice(fmt::format("the last {}", recent_.rows));
  if (!std::exchange(was_drifting_, !notice.empty()) && was_drifting_)
    reporter_->notice("many_alarms", notice);
  recent_ = AlarmCount(*model_, settings_.rate);
}

void Watch::follow_episodes(Step& step) {
  const auto times =
      model_->is_log()
          ? io::to_text(step.block.cells->column(static_cast<int>(reader_.positions()[0])))
          : nullptr;
  const auto restarts = scorer_->restarts();
  const auto anomalies = to_vector(step.scores.anomaly);
  const auto alarms = values_of<std::int64_t>(step.alarms);
  for (std::size_t i = 0, next = 0; i < anomalies.size(); ++i) {
    const bool is_alarm = next < alarms.size() && std::cmp_equal(alarms[next], i);
    const auto id = step.series.empty() ? 0 : step.series[i];
    if (const auto own = open_.find(id);
        own != open_.end() && (!is_alarm || values_of<bool>(restarts)[i]))
      step.ended.push_back(std::move(open_.extract(own).mapped()));
    if (!is_alarm) continue;
    const auto row = values_of<std::int64_t>(step.rows)[i];
    auto& episode = open_[id];
    episode.end = times ? std::string(trim(times->GetView(row))) : fmt::to_string(rows_ + row + 1);
    if (episode.rows++ == 0) episode.start = episode.end;
    if (series_column_) episode.series = series_name(id);
    episode.peak = std::max(episode.peak, anomalies[i]);
    episode.votes[step.blame.columns[static_cast<std::int64_t>(next++)].item<std::int64_t>()] +=
        anomalies[i];
  }
}

/// A live stream tells of each kind of thing as it first happens. The counts come at its end.
void Watch::tell_once(const Notices& notices) {
  if (notices.size() <= notices_told_) return;
  notices_told_ = notices.size();
  reporter_->report_notices(notices);
}

std::optional<Watch::Step> Watch::next() {
  auto block = bookmark_ ? bookmark_->next() : reader_.next();
  if (!block) return std::nullopt;
  Step step{.block = std::move(*block), .rows = {}, .x = {}};
  number_series(step);
  score(step);
  for (const auto& [row, message] : step.block.faults)
    reporter_->notice("bad_line", message + " Its results are NA.");
  bad_rows_ += std::ssize(step.block.faults);
  // A live stream may yet recover.
  if (const auto fault = scorer_->fault(); !fault.empty()) {
    if (!settings_.is_live) throw bad_input("{}: {}", reader_.heading().file, fault);
    reporter_->report_notices({{"no_past", fault}});
  }

  if (step.x.size(0) > 0) {
    step.alarms = (step.scores.anomaly >= -std::log10(settings_.rate)).nonzero().flatten();
    count_alarms(step);
    if (settings_.blames && step.alarms.numel() > 0) step.blame = scorer_->blame(step.alarms);
    if (settings_.blames) follow_episodes(step);
  }
  rows_ += step.block.rows.size(0);
  if (settings_.is_live) {
    auto notices = reader_.notices();
    std::ranges::copy(scorer_->notices(), std::back_inserter(notices));
    tell_once(notices);
  } else {
    reporter_->step("scoring rows", rows_);
  }
  return step;
}

void Watch::finish() {
  if (overlap() > 0)
    reporter_->notice(
        "rows_scored_before",
        "The input began with rows that an earlier run had scored, so those were passed over.");
  reporter_->report_notices(reader_.notices());
  reporter_->report_notices(scorer_->notices());
  if (const auto notice = all_.notice(fmt::format("the {}", all_.rows)); !notice.empty())
    reporter_->notice("many_alarms", notice);
}

std::vector<Episode> Watch::open_episodes() const {
  const auto episodes = std::views::values(open_);
  return {episodes.begin(), episodes.end()};
}

}  // namespace ergon::report
