#include <arrow/record_batch.h>

#include "core/options.hpp"
#include "io/batches.hpp"
#include "report/report.hpp"
#include "evaluation/watch.hpp"
#include "rows/history/scorer.hpp"

namespace ergon::report {
namespace {

using nlohmann::json;

constexpr std::string_view kBody =
#include "log.html.inc"
    ;

constexpr std::size_t kMostPoints = 2000;
constexpr std::size_t kMostTraces = 200;
constexpr std::size_t kShownSeries = 4;
constexpr std::size_t kShownCulprits = 5;
constexpr std::size_t kShownEpisodes = 25;

// A chart's frame, as in log.html.
constexpr double kLeft = 70;
constexpr double kWidth = 1020;
constexpr double kTop = 8;
constexpr double kHeight = 130;

struct Point {
  std::string time;
  double anomaly = 0;
  std::int64_t culprit = -1;
  bool restarts = false;
  std::vector<double> cells;  ///< Each column's value, and the ends of its band.
};

/// One series, in bounded memory: the strangest row of each run of `stride`.
struct Trace {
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

/// Places a trace's points in a chart.
struct Axes {
  std::size_t count;
  double low;
  double high;

  [[nodiscard]] double x(double index) const {
    return kLeft + kWidth * (index + 0.5) / static_cast<double>(count);
  }
  [[nodiscard]] double y(double value) const {
    return kTop + kHeight * (1 - std::clamp((value - low) / (high - low), 0.0, 1.0));
  }
  [[nodiscard]] std::string at(std::size_t index, double value) const {
    return fmt::format("{:.1f} {:.1f}", x(static_cast<double>(index)), y(value));
  }
};

using ValueOf = std::function<double(const Point&)>;

std::string line(const Trace& trace, const Axes& axes, const ValueOf& value_of) {
  std::string path;
  bool joins = false;
  for (std::size_t i = 0; i < trace.points.size(); ++i) {
    const double value = value_of(trace.points[i]);
    if (std::isnan(value)) continue;
    path +=
        (std::exchange(joins, true) && !trace.points[i].restarts ? "L" : "M") + axes.at(i, value);
  }
  return path;
}

/// Upright strokes, each as wide as a point.
std::string strokes(const Trace& trace, const Axes& axes, const ValueOf& low, const ValueOf& high) {
  std::string path;
  for (std::size_t i = 0; const auto& point : trace.points) {
    if (!std::isnan(low(point) + high(point)))
      path += fmt::format("M{}V{:.1f}", axes.at(i, low(point)), axes.y(high(point)));
    ++i;
  }
  return path;
}

json chart(const Trace& trace, const Axes& axes,
           const std::function<bool(const Point&)>& is_marked) {
  const auto bottom = [&](const Point& point) { return is_marked(point) ? axes.low : NAN; };
  const auto top = [&](const Point&) { return axes.high; };
  const auto restart = [&](const Point& point) {
    return point.restarts && &point != trace.points.data() ? axes.low : NAN;
  };
  json times;
  for (const double share : {0.0, 0.25, 0.5, 0.75, 1.0}) {
    const auto i = static_cast<std::size_t>(share * static_cast<double>(axes.count - 1));
    const auto* anchor = share == 0 ? "start" : "middle";
    times.push_back({{"x", axes.x(static_cast<double>(i))},
                     {"label", trace.points[i].time},
                     {"anchor", share == 1 ? "end" : anchor}});
  }
  return {{"marks", strokes(trace, axes, bottom, top)},
          {"restarts", strokes(trace, axes, restart, top)},
          {"stroke", kWidth / static_cast<double>(axes.count) + 0.4},
          {"band", ""},
          {"bar", ""},
          {"times", times},
          {"ticks", json::array()}};
}

/// The scale is logarithmic past 1, since a gross fault scores in the thousands.
json score_chart(const Trace& trace, double threshold) {
  const auto squeezed = [](double anomaly) { return std::asinh(anomaly); };
  const Axes axes{.count = trace.points.size(),
                  .low = 0,
                  .high = 1.05 * squeezed(std::max(trace.peak, 2 * threshold + 1))};
  auto drawn = chart(trace, axes, [](const Point& point) { return point.culprit >= 0; });
  drawn["title"] = "";
  drawn["line"] = line(trace, axes, [&](const Point& point) { return squeezed(point.anomaly); });
  drawn["bar"] = fmt::format("M{} {:.1f}h{}", kLeft, axes.y(squeezed(threshold)), kWidth);
  double last = HUGE_VAL;
  for (const double value : {0.0, threshold, 1e1, 1e2, 1e3, 1e4, 1e6, 1e8, 1e10, 1e12}) {
    const double y = axes.y(squeezed(value));
    if (squeezed(value) > axes.high || last - y < 14) continue;
    drawn["ticks"].push_back({{"y", last = y}, {"label", fmt::format("{:.4g}", value)}});
  }
  return drawn;
}

json column_chart(const Trace& trace, const Model& model, std::int64_t column) {
  const auto part = [&](std::size_t which) {
    return [=](const Point& point) { return point.cells[3 * column + which]; };
  };
  // The bands after a restart are too wide to set the scale.
  std::vector<double> ends;
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (const auto& point : trace.points) {
    low = std::fmin(low, part(0)(point));
    high = std::fmax(high, part(0)(point));
    ends.insert(ends.end(), {part(1)(point), part(2)(point)});
  }
  const auto usual = to_vector(at::tensor(ends).nanquantile(at::tensor({0.02, 0.98})));
  low = std::fmin(low, usual[0]);
  high = std::fmax(high, usual[1]);
  const double margin = 0.06 * (high - low) + 1e-9 * std::abs(high) + 1e-300;
  const Axes axes{.count = trace.points.size(), .low = low - margin, .high = high + margin};
  auto drawn = chart(trace, axes, [&](const Point& point) { return point.culprit == column; });
  drawn.update({{"title", model.columns()[column]},
                {"line", line(trace, axes, part(0))},
                {"band", strokes(trace, axes, part(1), part(2))}});
  const auto& levels = model.levels()[column];
  const int digits =
      3 + static_cast<int>(std::clamp(std::log10(std::abs(high) / margin) - 1, 0.0, 9.0));
  for (double value : {low, std::midpoint(low, high), high}) {
    if (!levels.empty()) value = std::round(value);
    const auto level = static_cast<std::size_t>(std::fmax(value, 0));
    const auto name = level < levels.size() ? levels[level] : "(new)";
    drawn["ticks"].push_back(
        {{"y", axes.y(value)},
         {"label", levels.empty() ? fmt::format("{:.{}g}", value, digits) : name}});
  }
  return drawn;
}

/// The first `most` keys by falling value.
template <class Map>
std::vector<std::int64_t> leading(const Map& map, std::size_t most, const auto& value_of) {
  std::vector<std::int64_t> keys;
  std::ranges::transform(map, std::back_inserter(keys),
                         [](const auto& entry) { return entry.first; });
  std::ranges::stable_sort(keys, std::greater(),
                           [&](auto key) { return std::invoke(value_of, map.at(key)); });
  keys.resize(std::min(keys.size(), most));
  return keys;
}

class LogSurvey {
 public:
  void add(const Watch& watch, const Watch::Step& step) {
    const auto bands =
        dynamic_cast<const LogScorer&>(watch.scorer()).expectations(at::arange(step.x.size(0)));
    const auto cells = at::stack({step.x, bands.low, bands.high}, 2);
    const auto width = 3 * step.x.size(1);
    const auto culprits = at::full({step.x.size(0)}, -1, at::kLong);
    if (step.alarms.numel() > 0) culprits.index_copy_(0, step.alarms, step.blame.columns);
    const auto times =
        io::to_text(step.block.cells->column(static_cast<int>(watch.reader().positions()[0])));
    const auto restarts = watch.scorer().restarts();
    for (std::int64_t i = 0; const double anomaly : to_vector(step.scores.anomaly)) {
      const auto id = step.series.empty() ? 0 : step.series[i];
      const auto own = values_of(cells).subspan(i * width, width);
      if (std::cmp_less(id, kMostTraces))
        traces[id].add({.time = std::string(times->GetView(i)),
                        .anomaly = anomaly,
                        .culprit = values_of<std::int64_t>(culprits)[i],
                        .restarts = values_of<bool>(restarts)[i],
                        .cells = {own.begin(), own.end()}});
      ++i;
    }
    add(step.ended);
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
  json text = {
      {"has_data", !options.data.empty()}, {"series", json::array()}, {"episodes", json::array()}};
  if (options.data.empty()) return make_page(options, model.summary(), kBody, text);

  const double rate = options.rate.value_or(defaults::kRate);
  auto reporter = options.reporter();
  Watch watch(model, {.data = options.data, .format = options.format, .rate = rate, .blames = true},
              reporter);
  LogSurvey survey;
  while (const auto step = watch.next()) survey.add(watch, *step);
  watch.finish();
  survey.add(watch.open_episodes());

  for (const auto id : leading(survey.traces, kShownSeries, &Trace::peak)) {
    const auto& trace = survey.traces.at(id);
    auto charts = json::array({score_chart(trace, -std::log10(rate))});
    for (const auto column : leading(trace.votes, kShownCulprits, std::identity()))
      charts.push_back(column_chart(trace, model, column));
    text["series"].push_back({{"name", watch.series_column() ? watch.series_name(id) : ""},
                              {"stride", trace.stride},
                              {"charts", charts}});
  }
  for (const auto& [order, episode] : survey.episodes)
    text["episodes"].push_back({{"series", episode.series},
                                {"start", episode.start},
                                {"end", episode.end},
                                {"rows", episode.rows},
                                {"peak", fmt::format("{:.3g}", episode.peak)},
                                {"culprit", model.columns()[episode.culprit()]}});
  const auto& count = watch.count();
  text.update({{"rows", count.rows},
               {"alarms", count.alarms},
               {"rate", fmt::format("{:.3g}%", 100 * rate)},
               {"drift", options.phrase(count.notice("the"))},
               {"series_column", watch.series_column() ? model.stored().series : ""},
               {"series_count", survey.traces.size()},
               {"episode_count", survey.episode_count}});
  return make_page(options, model.summary(), kBody, text);
}

}  // namespace ergon::report
