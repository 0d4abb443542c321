#include "evaluation/backtest.hpp"

#include <arrow/record_batch.h>

#include "core/text/names.hpp"
#include "io/batches.hpp"
#include "rows/history/model.hpp"

namespace ergon::report {
namespace {

constexpr double kRowsInSpan = 1000;

/// Empty for a row outside any incident.
std::string label_in(std::string_view cell) {
  auto label = lower_case(trim(cell));
  const bool is_none = label.find_first_not_of("0.,-") == std::string::npos ||
                       is_listed(" false f no n none normal ok healthy na n/a nan null ", label);
  return is_none ? "" : label;
}

const LogModel& log_of(const Model& model) {
  if (const auto* log = model.stored().as<LogModel>()) return *log;
  throw bad_input("`incidents` is for a model of a log, and {} takes each row by itself.",
                  model.stored().source);
}

}  // namespace

std::vector<double> Backtest::rates_for(double rate, const std::string& column) {
  std::vector rates{rate};
  if (column.empty()) return rates;
  for (const double other : {1e-1, 3e-2, 1e-2, 1e-3, 1e-4, 1e-6, 1e-9}) {
    if (other != rate) rates.push_back(other);
  }
  return rates;
}

Backtest::Backtest(const Model& model, const Watch& watch, const std::string& column)
    : watch_(&watch),
      interval_(log_of(model).interval),
      column_(require_columns(watch.reader().heading().columns, {column},
                              watch.reader().heading().file)[0]),
      closed_(watch.rates().size()) {
  if (std::ranges::count(watch.reader().positions(), column_) > 0)
    throw bad_input(
        "the model reads {} itself, so it would see the answers. Train with that column in "
        "`ignore`.",
        in_quotes(column));
}

void Backtest::add(Spans& spans, const std::vector<Episode>& episodes) {
  for (const auto& episode : episodes)
    spans[episode.series].emplace_back(episode.first, episode.first + episode.rows - 1);
}

void Backtest::add(const Watch::Step& step) {
  for (std::size_t rate = 0; rate < closed_.size(); ++rate) add(closed_[rate], step.closed[rate]);
  const auto labels = io::to_text(step.block.cells->column(static_cast<int>(column_)));
  const auto rows = values_of<std::int64_t>(step.rows);
  for (std::size_t i = 0; const double time : to_vector(step.x.select(1, 0))) {
    auto& series = series_[step.series_name(static_cast<std::int64_t>(i))];
    const double gap = time - series.time;
    if (!std::isnan(time)) series.time = time;
    duration_ += gap >= 0 && gap <= interval_.longest_step ? gap : interval_.usual_step;
    const auto label = label_in(labels->IsNull(rows[i]) ? "" : labels->GetView(rows[i]));
    if (std::exchange(series.label, label) != label && !label.empty())
      series.incidents.push_back({.first = series.rows,
                                  .time = series.time,
                                  .delays = std::vector<double>(closed_.size(), NAN)});
    if (!label.empty()) {
      ++marked_;
      auto& incident = series.incidents.back();
      incident.last = series.rows;
      for (std::size_t rate = 0; auto& delay : incident.delays) {
        const auto readings = values_of(step.pagings[rate++].readings);
        if (std::isnan(delay) && readings[i * Paging::kFields + Paging::kOpened] > 0)
          delay = series.time - incident.time;
      }
    }
    ++series.rows;
    ++rows_;
    ++i;
  }
}

Backtest::Result Backtest::result(std::size_t rate) const {
  auto spans = closed_[rate];
  add(spans, watch_->open_episodes(rate));
  Result result{.rate = watch_->rates()[rate]};
  std::vector<double> delays;
  for (const auto& [name, series] : series_) {
    const auto& incidents = series.incidents;
    std::vector<bool> is_found(incidents.size());
    for (const auto& [first, last] : spans[name]) {
      // An episode in the wake of an incident is neither false nor a find.
      auto incident =
          std::ranges::lower_bound(incidents, first - Paging::kQuiet, {}, &Incident::last);
      if (incident == incidents.end() || incident->first > last) ++result.false_episodes;
      for (; incident != incidents.end() && incident->first <= last; ++incident) {
        if (incident->last >= first) is_found[incident - incidents.begin()] = true;
      }
    }
    result.incidents += std::ssize(incidents);
    result.found += std::ranges::count(is_found, true);
    for (const auto& incident : incidents) {
      if (!std::isnan(incident.delays[rate])) delays.push_back(incident.delays[rate]);
    }
  }
  result.paged = std::ssize(delays);
  if (!delays.empty()) result.delay = scalar(at::tensor(delays).quantile(0.5));
  result.false_rate = static_cast<double>(result.false_episodes) /
                      (interval_.is_in_seconds ? duration_ / SamplingInterval::kWeek
                                               : static_cast<double>(rows_) / kRowsInSpan);
  return result;
}

Backtest::Trade Backtest::trade() const {
  if (marked_ == rows_)
    throw bad_input(
        "{} marks every row as part of an incident. Leave the other rows' cells empty, or write 0.",
        in_quotes(watch_->reader().heading().columns[column_]));
  std::vector<Result> all;
  all.reserve(closed_.size());
  for (std::size_t rate = 0; rate < closed_.size(); ++rate) all.push_back(result(rate));
  const auto chosen = all[0];
  std::ranges::sort(all, std::greater(), &Result::rate);
  return {.chosen = chosen, .all = all};
}

std::string_view Backtest::span() const {
  return interval_.is_in_seconds ? "a week" : "in 1,000 rows";
}

std::string Backtest::spell_delay(double delay) const {
  return std::isnan(delay) ? "" : interval_.spell(delay);
}

std::string Backtest::text(const Result& result) const {
  auto text = fmt::format("Found {} of {}", result.found, counted(result.incidents, "incident"));
  if (result.found > result.paged)
    text +=
        fmt::format(" ({} only by an episode that was already open)", result.found - result.paged);
  if (result.paged > 0)
    text += fmt::format(", with a median delay of {}", spell_delay(result.delay));
  return text + fmt::format("\n{}, or {:.2f} {}{}\n",
                            counted(result.false_episodes, "false episode"), result.false_rate,
                            span(), series_.size() > 1 ? " for each series" : "");
}

nlohmann::json Backtest::json(const Result& result) const {
  return {{"rate", result.rate},
          {"incidents", result.incidents},
          {"found", result.found},
          {"paged", result.paged},
          {"median_delay", result.delay},
          {"false_episodes", result.false_episodes},
          {interval_.is_in_seconds ? "false_episodes_a_week" : "false_episodes_in_1000_rows",
           result.false_rate}};
}

}  // namespace ergon::report
