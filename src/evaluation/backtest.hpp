#pragma once

#include "evaluation/watch.hpp"
#include "rows/history/interval.hpp"

namespace ergon::report {

/// Scores a log's episodes against the incidents that one of its columns marks.
class Backtest {
 public:
  /// `rate`, and then the others that show what it trades, unless no `column` marks incidents.
  static std::vector<double> rates_for(double rate, const std::string& column);

  /// `watch` pages at those. It and `model` must outlive this.
  Backtest(const Model& model, const Watch& watch, const std::string& column);

  void add(const Watch::Step& step);

  struct Result {
    double rate = 0;
    std::int64_t incidents = 0;
    std::int64_t found = 0;  ///< Those during which an episode was open.
    std::int64_t paged = 0;  ///< Of those, the ones during which an episode opened.
    double delay = NAN;      ///< The median of those, in the time's units.
    std::int64_t false_episodes = 0;
    double false_rate = 0;  ///< In each `span`.
  };
  struct Trade {
    Result chosen;
    std::vector<Result> all;  ///< By falling rate.
  };
  /// Throws if the column marks every row.
  [[nodiscard]] Trade trade() const;

  /// "a week", unless the log's time is no date.
  [[nodiscard]] std::string_view span() const;
  [[nodiscard]] std::string spell_delay(double delay) const;
  [[nodiscard]] std::string text(const Result& result) const;
  [[nodiscard]] nlohmann::json json(const Result& result) const;

 private:
  struct Incident {
    std::int64_t first = 0;  ///< Among its series' rows.
    std::int64_t last = 0;
    double time = 0;
    std::vector<double> delays;  ///< At each rate: NaN unless an episode opened during it.
  };
  struct Series {
    std::int64_t rows = 0;
    double time = NAN;
    std::string label;
    std::vector<Incident> incidents;
  };
  /// For each series, each episode's first and last rows.
  using Spans = std::map<std::string, std::vector<std::pair<std::int64_t, std::int64_t>>>;

  static void add(Spans& spans, const std::vector<Episode>& episodes);
  [[nodiscard]] Result result(std::size_t rate) const;

  const Watch* watch_;
  SamplingInterval interval_;
  std::size_t column_;
  std::map<std::string, Series> series_;
  std::vector<Spans> closed_;  // At each rate.
  std::int64_t rows_ = 0;
  std::int64_t marked_ = 0;
  double duration_ = 0;  // Less gaps.
};

}  // namespace ergon::report
