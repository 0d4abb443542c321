#pragma once

#include "core/text/vocabulary.hpp"
#include "io/bookmark.hpp"
#include "io/table_reader.hpp"
#include "rows/model.hpp"
#include "training/progress_reporter.hpp"

namespace ergon::report {

/// A run of alarms in one series.
struct Episode {
  std::string series;
  std::string start;  ///< As the file spells the time, or the row's number.
  std::string end;
  std::int64_t rows = 0;
  double peak = 0;
  std::map<std::int64_t, double> votes = {};  ///< For each culprit, its rows' anomalies in all.
  bool is_resumed = false;                    ///< Whether an earlier run left it open.

  [[nodiscard]] std::int64_t culprit() const {
    return std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
  }
};

/// Counts alarms, and says when they are far too many and which columns have moved.
class AlarmCount {
 public:
  AlarmCount(const Model& model, double rate);

  void add(std::int64_t count, const Tensor& departures);
  /// Empty if the rate explains the alarms.
  [[nodiscard]] std::string notice(std::string_view span) const;
  [[nodiscard]] std::vector<std::string> moved() const;

  std::int64_t rows = 0;
  std::int64_t alarms = 0;

 private:
  [[nodiscard]] bool is_far_too_many() const;
  [[nodiscard]] std::vector<std::int64_t> moved_columns() const;

  std::vector<std::string> columns_;
  Levels levels_;
  double rate_;
  bool can_continue_;
  Tensor sums_;  // Of the alarms' departures to the powers 0, 1 and 2.
};

/// One pass of a model over a table or a live stream: scores, alarms, their culprits and episodes.
class Watch {
 public:
  struct Settings {
    io::Input data;
    TextFormat format;
    std::string weights = {};
    double rate = 0;
    bool blames = false;
    bool is_live = false;
  };

  /// All but `block` and `rows` are about the rows that could be scored.
  struct Step {
    io::RowReader::Block block;
    Tensor rows;  ///< Their places in the block.
    Tensor x;
    std::vector<std::int64_t> series = {};
    Scores scores = {};
    Tensor alarms = {};  ///< Their places among those rows.
    Blame blame = {};    ///< For each alarm, if asked for.
    std::vector<Episode> ended = {};
  };

  /// `model` and `reporter` must outlive this.
  Watch(const Model& model, const Settings& settings, ProgressReporter& reporter);

  /// Continues from the `state` of a log's earlier watch, or from its start if that is null.
  void resume(const nlohmann::json& state);
  /// After `resume`: all that it knows.
  [[nodiscard]] nlohmann::json state() const;
  /// How many rows that were watched before have come again, or will.
  [[nodiscard]] std::int64_t overlap() const { return bookmark_ ? bookmark_->overlap() : 0; }

  /// Empty at the end.
  std::optional<Step> next();
  /// Gives the last notices.
  void finish();
  [[nodiscard]] std::vector<Episode> open_episodes() const;

  [[nodiscard]] const io::RowReader& reader() const { return reader_; }
  [[nodiscard]] const Scorer& scorer() const { return *scorer_; }
  /// Where the table has the model's series, if it does.
  [[nodiscard]] std::optional<std::size_t> series_column() const { return series_column_; }
  [[nodiscard]] const std::string& series_name(std::int64_t id) const {
    return series_.names()[id];
  }
  [[nodiscard]] const AlarmCount& count() const { return all_; }
  [[nodiscard]] std::int64_t bad_rows() const { return bad_rows_; }

 private:
  void number_series(Step& step);
  /// Leaves out the rows with faults.
  void score(Step& step);
  void count_alarms(const Step& step);
  void follow_episodes(Step& step);
  void tell_once(const Notices& notices);

  const Model* model_;
  Settings settings_;
  ProgressReporter* reporter_;
  std::unique_ptr<Scorer> scorer_;
  io::RowReader reader_;
  std::optional<io::Bookmark> bookmark_;
  std::optional<std::size_t> series_column_;
  Vocabulary series_;
  std::map<std::int64_t, Episode> open_;
  AlarmCount all_;
  AlarmCount recent_;
  bool was_drifting_ = false;
  std::int64_t rows_ = 0;
  std::int64_t bad_rows_ = 0;
  std::size_t notices_told_ = 0;
};

}  // namespace ergon::report
