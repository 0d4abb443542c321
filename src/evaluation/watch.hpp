#pragma once

#include "core/limits.hpp"
#include "evaluation/episodes.hpp"
#include "evaluation/series_numbers.hpp"
#include "io/bookmark.hpp"
#include "io/table_reader.hpp"
#include "rows/model.hpp"
#include "training/progress_reporter.hpp"

namespace ergon::report {

/// Counts alarms, and says when they are far too many and which columns have moved.
class AlarmCount {
 public:
  AlarmCount(const Model& model, double rate);

  void add(std::int64_t count, const Tensor& departures);
  /// Adds every other rank's rows.
  void pool(const Ranks& ranks);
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
  bool is_log_;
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
    std::vector<double> rates;  ///< The first is for alarms too. A log pages at each.
    bool blames = false;        ///< A table has episodes only with this.
    bool is_live = false;
  };

  /// All but `block` and `rows` are about the rows that could be scored.
  struct Step {
    io::RowReader::Block block;
    Tensor rows;  ///< Their places in the block.
    Tensor x;
    std::vector<std::int64_t> series = {};
    std::vector<std::string> series_names = {};
    Scores scores = {};
    Tensor alarms = {};  ///< Their places among those rows.
    Blame blame = {};    ///< For each alarm, if asked for.
    // At each rate.
    std::vector<Paging> pagings = {};
    std::vector<std::vector<Episode>> closed = {};

    [[nodiscard]] std::string series_name(std::int64_t row) const {
      return series_names.empty() ? "" : series_names[row];
    }
  };

  /// `model` and `reporter` must outlive this.
  Watch(const Model& model, const Settings& settings, ProgressReporter& reporter);

  /// Continues from the `state` of a log's earlier watch, or from its start if that is null. With
  /// `keeps_place`, it passes over rows that the earlier one had.
  void resume(const nlohmann::json& state, bool keeps_place);
  /// All that it knows.
  [[nodiscard]] nlohmann::json state() const;
  /// How many rows that were watched before have come again, or will.
  [[nodiscard]] std::int64_t overlap() const { return bookmark_ ? bookmark_->overlap() : 0; }

  /// Empty at the end.
  std::optional<Step> next();
  /// Gives the last notices.
  void finish();
  [[nodiscard]] std::vector<Episode> open_episodes(std::size_t rate = 0) const {
    return books_[rate].open();
  }
  [[nodiscard]] const std::vector<double>& rates() const { return settings_.rates; }

  [[nodiscard]] const io::RowReader& reader() const { return reader_; }
  [[nodiscard]] const Scorer& scorer() const { return *scorer_; }
  /// Where the table has the model's series, if it does.
  [[nodiscard]] std::optional<std::size_t> series_column() const { return series_column_; }
  [[nodiscard]] const AlarmCount& count() const { return all_; }
  [[nodiscard]] std::int64_t bad_rows() const { return bad_rows_; }

 private:
  void number_series(Step& step);
  /// Leaves out the rows with faults.
  void score(Step& step);
  void count_alarms(const Step& step);
  /// Each run of alarms in a table is an episode.
  static Paging runs_of_alarms(const Step& step);
  void follow_episodes(Step& step);
  void tell_once(const Notices& notices);

  const Model* model_;
  Settings settings_;
  ProgressReporter* reporter_;
  std::unique_ptr<Scorer> scorer_;
  io::RowReader reader_;
  std::optional<io::Bookmark> bookmark_;
  std::optional<std::size_t> series_column_;
  SeriesNumbers series_{kMostLevels};
  std::vector<EpisodeBook> books_;  // At each rate.
  AlarmCount all_;
  AlarmCount recent_;
  bool was_drifting_ = false;
  std::int64_t rows_ = 0;
  std::int64_t bad_rows_ = 0;
  std::size_t notices_told_ = 0;
};

}  // namespace ergon::report
