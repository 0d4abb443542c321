#pragma once

#include <deque>
#include <nlohmann/json.hpp>

#include "io/table_reader.hpp"

namespace ergon::io {

/// How far a log has been read. A later run may be given the next row, the last few again, or the
/// whole log from where an earlier run began. It passes over those that were read.
class Bookmark {
 public:
  /// `saved` is null for a new log. `reader` must outlive this.
  Bookmark(RowReader& reader, const nlohmann::json& saved);

  /// The rows of the reader's next block that are new, which now count as read.
  [[nodiscard]] RowReader::Block advance(const RowReader::Block& block);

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

  [[nodiscard]] std::string digest(const RowReader::Block& block, std::int64_t row) const;
  void find_start(const RowReader::Block& block);
  [[nodiscard]] std::int64_t pass_over(const RowReader::Block& block);
  void remember(const RowReader::Block& block);

  const RowReader* reader_;
  std::int64_t rows_ = 0;
  std::deque<Known> starts_;  // Of the latest runs.
  std::deque<Known> recent_;
  std::string stamp_;  // The last of those rows'.
  double latest_time_ = std::numeric_limits<double>::lowest();

  // Of this run.
  bool has_started_ = false;
  std::int64_t overlap_ = 0;
  std::optional<std::int64_t> old_place_;  // Of the next row, while it is one that was read.
  std::int64_t untimed_ = 0;               // Rows that were read after the last that had a time.
  double shift_ = 0;  // Between its clock and the first run's, which may read 03/09 in other ways.
};

}  // namespace ergon::io
