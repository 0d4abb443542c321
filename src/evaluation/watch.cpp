#include "evaluation/watch.hpp"

#include <arrow/record_batch.h>

#include "core/text/names.hpp"
#include "io/batches.hpp"

namespace ergon::report {
namespace {

constexpr std::int64_t kLogCells = 1 << 14;
constexpr std::int64_t kRecentRows = 500;  // That a live stream's alarms are counted over.

/// The first calls of many kernels are slow, and the first row should not wait for them.
std::unique_ptr<Scorer> warmed_up(const RowModel& model, const Watch::Settings& settings) {
  auto scorer = model.scorer();
  scorer->page_at(settings.rates);
  if (!settings.is_live) return scorer;
  const auto row = model.has_clock() ? at::zeros({1, std::ssize(model.columns)}, at::kDouble)
                                     : model.references.slice(0, 0, 1);
  scorer->score(row, {});
  io::to_text(io::to_batch(model.columns, row)->column(0));
  if (settings.blames) std::ignore = scorer->blame(at::arange(row.size(0)));
  scorer->forget(0);
  return scorer;
}

}  // namespace

Watch::Watch(const Model& model, const Settings& settings, ProgressReporter& reporter)
    : model_(&model),
      settings_(settings),
      reporter_(&reporter),
      scorer_(warmed_up(model.stored(), settings)),
      reader_(io::open_rows(settings.data, model, settings.format, settings.weights,
                            settings.is_live ? reporter.keeps_waiting() : nullptr)),
      books_(settings.rates.size()),
      all_(model, settings.rates.at(0)),
      recent_(all_) {
  // A log has some dozens of values for each cell, at each rate.
  if (model.is_log()) reader_.cut_blocks_at(1 + kLogCells / std::ssize(model.columns()));
  reporter.report_notices(reader_.uncounted_notice());
  const auto& series = model.stored().series;
  if (series.empty()) return;
  series_column_ = find_column(reader_.heading().columns, series, reader_.heading().file);
  if (!series_column_)
    reporter.notice("no_series",
                    fmt::format("There is no column {}, so all rows are taken for one series.",
                                in_quotes(series)));
}

void Watch::resume(const nlohmann::json& state, bool keeps_place) {
  if (keeps_place) {
    bookmark_.emplace(reader_, series_column_, state.is_null() ? state : state.at("bookmark"));
    reader_.cut_blocks_at(
        INT64_MAX);  // Each block saves the state, and a live one is short already.
  }
  if (state.is_null()) return;
  scorer_->recall(state.at("memory"));
  series_.restore(state.at("series"));
  books_[0].restore(state.at("episodes"));
}

nlohmann::json Watch::state() const {
  return {{"bookmark", bookmark_ ? bookmark_->save() : nlohmann::json()},
          {"memory", scorer_->memory()},
          {"series", series_.save()},
          {"episodes", books_[0].save()}};
}

/// A block has far fewer rows than there may be series, so one that gives way has none in it.
void Watch::number_series(Step& step) {
  if (!series_column_) return;
  const auto cells = io::to_text(step.block.cells->column(static_cast<int>(*series_column_)));
  for (std::int64_t row = 0; row < cells->length(); ++row) {
    if (step.block.faults.contains(row)) continue;
    const std::string name(cells->IsNull(row) ? std::string_view() : trim(cells->GetView(row)));
    if (!series_.has_room_for(name)) {
      const auto& [idle, number] = series_.idlest();
      scorer_->forget(number);
      if (bookmark_) bookmark_->forget(idle);
      for (std::size_t rate = 0; rate < books_.size(); ++rate)
        std::ranges::move(books_[rate].forget(number), std::back_inserter(step.closed[rate]));
      reporter_->report_notices(
          {{"series_forgotten", fmt::format("There are over {} series, so each new one takes the "
                                            "place of the one that has been idle for longest.",
                                            kMostLevels)}});
    }
    step.series.push_back(series_.use(name));
    step.series_names.push_back(name);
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
  recent_ = AlarmCount(*model_, settings_.rates[0]);
}

Paging Watch::runs_of_alarms(const Step& step) {
  Paging runs{.readings = at::zeros({step.x.size(0), Paging::kFields}, at::kDouble)};
  runs.readings.select(1, Paging::kClosed).fill_(1).index_fill_(0, step.alarms, 0);
  for (std::int64_t i = 0; const auto row : values_of<std::int64_t>(step.alarms))
    runs.signs.push_back({.row = row,
                          .episode = 1,
                          .column = step.blame.columns[i++].item<std::int64_t>(),
                          .weight = scalar(step.scores.anomaly[row])});
  return runs;
}

void Watch::follow_episodes(Step& step) {
  const auto anomalies = to_vector(step.scores.anomaly);
  std::shared_ptr<arrow::StringArray> times;
  const auto time = [&](std::int64_t i) {
    const auto row = values_of<std::int64_t>(step.rows)[i];
    if (!model_->is_log()) return fmt::to_string(rows_ + row + 1);
    if (!times)
      times = io::to_text(step.block.cells->column(static_cast<int>(reader_.positions()[0])));
    return std::string(trim(times->GetView(row)));
  };
  for (std::size_t rate = 0; rate < books_.size(); ++rate) {
    const auto& paging =
        step.pagings.emplace_back(model_->is_log() ? scorer_->paging(rate) : runs_of_alarms(step));
    std::ranges::move(
        books_[rate].add(paging, {.series = step.series,
                                  .anomalies = anomalies,
                                  .time = time,
                                  .series_name = std::bind_front(&Step::series_name, &step)}),
        std::back_inserter(step.closed[rate]));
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
  step.closed.resize(books_.size());
  number_series(step);
  score(step);
  for (const auto& [row, message] : step.block.faults)
    reporter_->notice("bad_line", message + " Its results are NA.");
  bad_rows_ += std::ssize(step.block.faults);
  if (reader_.heading().is_partitioned && scorer_->has_gone_back())
    throw bad_input(
        "{}: its folders put the rows out of the order of their time, so they have no past to be "
        "judged by. Partition it by time or by series alone, or give one file.",
        reader_.heading().file);
  // A live stream may yet recover.
  if (const auto fault = scorer_->fault(); !fault.empty()) {
    if (!settings_.is_live) throw bad_input("{}: {}", reader_.heading().file, fault);
    reporter_->report_notices({{"no_past", fault}});
  }

  if (step.x.size(0) > 0) {
    step.alarms = (step.scores.anomaly >= -std::log10(settings_.rates[0])).nonzero().flatten();
    count_alarms(step);
    if (settings_.blames && step.alarms.numel() > 0) step.blame = scorer_->blame(step.alarms);
    if (settings_.blames || model_->is_log()) follow_episodes(step);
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
  const Ranks ranks(settings_.data.team);
  all_.pool(ranks);
  reporter_->report_notices(ranks.gather(reader_.notices()));
  reporter_->report_notices(ranks.gather(scorer_->notices()));
  if (const auto notice = all_.notice(fmt::format("the {}", all_.rows)); !notice.empty())
    reporter_->notice("many_alarms", notice);
}

}  // namespace ergon::report
