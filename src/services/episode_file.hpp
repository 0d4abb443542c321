#pragma once

#include "core/files.hpp"
#include "evaluation/watch.hpp"
#include "io/table_writer.hpp"

namespace ergon {

/// An episode as `eval` writes it.
struct EpisodeRow {
  std::string start;
  std::string end;
  double peak = 0;
  std::string culprit;
  double rows = 0;
  std::string series;
  std::string kind;
  std::string culprits;
  bool is_earlier = false;  ///< From another run.

  static EpisodeRow of(const report::Episode& episode, const Model& model);
};

/// `series` names that column, or is empty.
std::shared_ptr<arrow::RecordBatch> episode_batch(std::span<const EpisodeRow> rows,
                                                  const Model& model, const std::string& series);

/// Where `eval` writes episodes. A live run adds to those that the file has, and repeats none.
class EpisodeFile {
 public:
  /// `series` names that column, or is empty. Throws if a live run's file holds something else.
  EpisodeFile(std::filesystem::path path, const Model& model, std::string series, bool is_live);

  /// An episode that an earlier run wrote while it was still going on takes that one's place.
  void write(const std::vector<report::Episode>& episodes);
  void commit();

  [[nodiscard]] bool is_stream() const { return is_stream_; }

 private:
  using Row = EpisodeRow;

  [[nodiscard]] std::shared_ptr<arrow::RecordBatch> batch_of(std::span<const Row> rows) const {
    return episode_batch(rows, *model_, series_);
  }
  void read_earlier();
  /// Whether one is the other, or the other seen in part.
  [[nodiscard]] bool is_part_of(const Row& part, const Row& whole) const;
  void rewrite();

  std::filesystem::path path_;
  const Model* model_;
  std::string series_;
  bool is_live_;
  bool is_stream_;
  std::vector<Row> rows_;  // All of a live run's file.
  // One of these is open.
  std::unique_ptr<io::TableWriter> writer_;
  std::optional<AtomicFile> end_;
};

}  // namespace ergon
