#pragma once

#include <deque>
#include <nlohmann/json.hpp>
#include <set>

#include "io/table_reader.hpp"

namespace ergon::io {

/// How far a log has been read. A later run may be given the next row, the last few again, or the
/// whole log from where an earlier run began. It passes over those that were read.
class Bookmark {
 public:
  /// `saved` is null for a new log. `series` is that column's place. `reader` must outlive this.
  Bookmark(RowReader& reader, std::optional<std::size_t> series, const nlohmann::json& saved);

  /// The reader's next rows that are new, which now count as read. There may be none of them.
  [[nodiscard]] std::optional<RowReader::Block> next();

  /// A series that the monitor no longer knows.
  void forget(const std::string& series) {
    ends_.erase(series);
    behind_.erase(series);
  }

  /// How many rows before the mark this run began.
  [[nodiscard]] std::int64_t overlap() const { return overlap_; }
  [[nodiscard]] nlohmann::json save() const;

 private:
  /// A row that can be known again.
  struct Known {
    std::string digest;
    std::int64_t place = 0;
    double time = 0;

    NLOHMANN_DEFINE_TYPE_INTRUSIVE(Known, digest, place, time)
  };

  /// Where one series has got to.
  struct End {
    Known last;
    double latest_time = std::numeric_limits<double>::lowest();  ///< A clock may have gone back.

    NLOHMANN_DEFINE_TYPE_INTRUSIVE(End, last, latest_time)
  };

  [[nodiscard]] std::string digest(const RowReader::Block& block, std::int64_t row) const;
  // These are about a row of `rest_`.
  [[nodiscard]] bool is_old(std::int64_t row) const;
  void pass_over(std::int64_t row);
  void remember(std::int64_t row);
  void find_start(const RowReader::Block& block);
  /// Reads a block. A resumed run reads on until a row with a time shows where it begins.
  void read_ahead();

  RowReader* reader_;
  std::optional<std::size_t> series_;
  std::int64_t rows_ = 0;
  std::deque<Known> starts_;  // Of the latest runs.
  std::deque<Known> recent_;
  std::string stamp_;  // The last of those rows'.
  std::map<std::string, End> ends_;

  // Of this run.
  RowReader::Block rest_;
  std::deque<RowReader::Block> waiting_;  // Read, and after `rest_`.
  bool has_started_ = false;
  std::int64_t overlap_ = 0;
  std::set<std::string> behind_;  // The series whose rows are still old ones.
  std::int64_t untimed_ = 0;      // Rows that were read after the last that had a time.
  double shift_ = 0;  // Between its clock and the first run's, which may read 03/09 in other ways.
};

}  // namespace ergon::io
