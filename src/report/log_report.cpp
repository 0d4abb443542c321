#include <arrow/record_batch.h>
#include <fmt/ranges.h>

#include "core/options.hpp"
#include "evaluation/backtest.hpp"
#include "evaluation/leading.hpp"
#include "io/batches.hpp"
#include "report/report.hpp"
#include "rows/history/scorer.hpp"

namespace ergon::report {
namespace {

using nlohmann::json;

constexpr std::string_view kBody =
#include "log.html.inc"
    ;
constexpr std::string_view kScript =
#include "log.js.inc"
    ;

constexpr std::size_t kMostPoints = 2000;
constexpr std::size_t kMostTraces = 200;
constexpr std::size_t kShownSeries = 4;
constexpr std::size_t kShownCulprits = 5;
constexpr std::size_t kShownEpisodes = 25;

struct Point {
  std::string time;
  double anomaly = 0;
  std::int64_t culprit = -1;
  bool restarts = false;
  std::vector<double> cells;  ///< Each column's value, and the ends of its band.
};

/// One series, in bounded memory: the strangest row of each run of `stride`.
struct Trace {
  std::string name;
  std::vector<Point> points;
  std::int64_t rows = 0;
  std::int64_t stride = 1;
  double peak = 0;
  std::map<std::int64_t, double> votes;

  static void merge(Point& kept, Point other) {
    other.restarts = kept.restarts = kept.restarts || other.restarts;
    if (other.anomaly > kept.anomaly) kept = std::move(other);
  }

  void add(Point point) {
    peak = std::max(peak, point.anomaly);
    if (point.culprit >= 0) votes[point.culprit] += std::log1p(point.anomaly);
    if (rows % stride == 0 && points.size() == kMostPoints) {
      for (std::size_t i = 0; i < kMostPoints / 2; ++i) {
        merge(points[2 * i], std::move(points[2 * i + 1]));
        std::swap(points[i], points[2 * i]);
      }
      points.resize(kMostPoints / 2);
      stride *= 2;
    }
    rows++ % stride == 0 ? points.push_back(std::move(point))
                         : merge(points.back(), std::move(point));
  }
};

/// One value for each point.
json along(const Trace& trace, const auto& value_of) {
  auto values = json::array();
  for (const auto& point : trace.points) values.push_back(std::invoke(value_of, point));
  return values;
}

/// Adds a series to the page's text, and gives its numbers.
json plot_series(const Trace& trace, const std::vector<std::int64_t>& columns, const Model& model,
                 json& text) {
  json plot = {{"anomalies", along(trace, &Point::anomaly)},
               {"culprits", along(trace, &Point::culprit)},
               {"restarts", along(trace, &Point::restarts)},
               {"columns", json::array()}};
  text.update({{"stride", trace.stride}, {"columns", json::array()}});
  for (const auto column : columns) {
    plot["columns"].push_back(
        {{"column", column}, {"cells", along(trace, [&](const Point& point) {
                                return std::span(point.cells).subspan(3 * column, 3);
                              })}});
    text["columns"].push_back(
        {{"name", model.columns()[column]}, {"levels", model.levels()[column]}});
  }
  for (const std::size_t eighths : {1, 3, 5, 7})
    text["times"].push_back(trace.points[eighths * trace.points.size() / 8].time);
  return plot;
}

/// Adds a backtest to the page's text, and gives its points.
json plot_trade(const Backtest& backtest, json& text) {
  const auto [chosen, results] = backtest.trade();
  json plot = {{"chosen", {chosen.false_rate, chosen.found}}, {"incidents", chosen.incidents}};
  for (const auto& result : results) {
    plot["points"].push_back({result.false_rate, result.found});
    text["trade"].push_back({{"rate", fmt::format("{:g}", result.rate)},
                             {"found", result.found},
                             {"delay", backtest.spell_delay(result.delay)},
                             {"false_rate", fmt::format("{:.2f}", result.false_rate)}});
  }
  auto summary = backtest.text(chosen);
  replace_all(summary, "\n", ". ");
  text.update({{"backtest", summary}, {"span", backtest.span()}});
  return plot;
}

class LogSurvey {
 public:
  void add(const Watch& watch, const Watch::Step& step) {
    const auto& scorer = dynamic_cast<const LogScorer&>(watch.scorer());
    const auto bands = scorer.expectations(at::arange(step.x.size(0)));
    const auto cells = at::stack({step.x, bands.low, bands.high}, 2);
    const auto width = 3 * step.x.size(1);
    const auto culprits = at::full({step.x.size(0)}, -1, at::kLong);
    auto weights = to_vector(0 * culprits);
    for (const auto& sign : step.pagings[0].signs) {
      if (sign.weight <= weights[sign.row]) continue;
      weights[sign.row] = sign.weight;
      values_of<std::int64_t>(culprits)[sign.row] = sign.column;
    }
    const auto times =
        io::to_text(step.block.cells->column(static_cast<int>(watch.reader().positions()[0])));
    const auto restarts = scorer.restarts();
    for (std::int64_t i = 0; const double anomaly : to_vector(step.scores.anomaly)) {
      const auto id = step.series.empty() ? 0 : step.series[i];
      const auto own = values_of(cells).subspan(i * width, width);
      if (std::cmp_less(id, kMostTraces) && !traces.contains(id))
        traces[id].name = step.series_name(i);
      if (std::cmp_less(id, kMostTraces))
        traces[id].add({.time = std::string(times->GetView(i)),
                        .anomaly = anomaly,
                        .culprit = values_of<std::int64_t>(culprits)[i],
                        .restarts = values_of<bool>(restarts)[i],
                        .cells = {own.begin(), own.end()}});
      ++i;
    }
    add(step.closed[0]);
  }

  void add(const std::vector<Episode>& ended) {
    for (const auto& episode : ended) {
      episodes.emplace(episode_count++, episode);
      if (episodes.size() > kShownEpisodes)
        episodes.erase(std::ranges::min_element(episodes, {}, [](const auto& entry) {
          return static_cast<double>(entry.second.rows) * entry.second.peak;
        }));
    }
  }

  std::map<std::int64_t, Trace> traces;
  std::map<std::int64_t, Episode> episodes;  ///< The largest, in the order that they ended.
  std::int64_t episode_count = 0;
};

}  // namespace

std::string render_log(const Model& model, const Options& options) {
  if (!options.slice.empty())
    throw bad_input("`slice` has no use for a model of a log. Leave it out.");
  json text = {{"has_data", !options.data.empty()},
               {"series", json::array()},
               {"episodes", json::array()},
               {"trade", json::array()}};
  if (options.data.empty() && !options.incidents.empty())
    throw bad_input("`incidents` names a column of a log. Give the report one.");
  if (options.data.empty()) return make_page(options, model.summary(), kBody, text);

  const double rate = options.rate.value_or(defaults::kRate);
  auto reporter = options.reporter();
  Watch watch(model,
              {.data = options.data,
               .format = options.format,
               .rates = Backtest::rates_for(rate, options.incidents)},
              reporter);
  std::optional<Backtest> backtest;
  if (!options.incidents.empty()) backtest.emplace(model, watch, options.incidents);
  LogSurvey survey;
  while (const auto step = watch.next()) {
    survey.add(watch, *step);
    if (backtest) backtest->add(*step);
  }
  watch.finish();
  survey.add(watch.open_episodes());

  json plots = {{"threshold", -std::log10(rate)}, {"series", json::array()}};
  for (const auto id : leading(survey.traces, kShownSeries, &Trace::peak)) {
    const auto& trace = survey.traces.at(id);
    auto& own = text["series"].emplace_back(json{{"name", trace.name}});
    plots["series"].push_back(plot_series(trace, leading(trace.votes, kShownCulprits), model, own));
  }
  for (const auto& [order, episode] : survey.episodes)
    text["episodes"].push_back(
        {{"series", episode.series},
         {"start", episode.start},
         {"end", episode.end},
         {"rows", episode.rows},
         {"peak", fmt::format("{:.3g}", episode.peak)},
         {"kind", episode.kind()},
         {"culprits", fmt::to_string(fmt::join(
                          model.stored().names_at(at::tensor(episode.culprits())), ", "))}});
  if (backtest) plots["trade"] = plot_trade(*backtest, text);
  const auto& count = watch.count();
  text.update({{"rows", count.rows},
               {"alarms", count.alarms},
               {"rate", fmt::format("{:.3g}%", 100 * rate)},
               {"drift", options.phrase(count.notice("the"))},
               {"series_column", watch.series_column() ? model.stored().series : ""},
               {"series_count", survey.traces.size()},
               {"episode_count", survey.episode_count}});
  return make_page(options, model.summary(), kBody, text, script_with(plots, kScript));
}

}  // namespace ergon::report
