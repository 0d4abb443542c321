#pragma once

#include "core/files.hpp"
#include "evaluation/watch.hpp"

namespace ergon {

/// Keeps a watch's state in step with the rows that it writes, wherever the run is killed.
///
/// The file's first line is the state. It is saved before a block's rows are written, with those
/// rows on a second line, which is cut off once they are out.
class StateFile {
 public:
  /// Resumes `watch` if the file exists. `output` is added to, and may be empty. Throws if the
  /// state is another model's. `watch` must outlive this.
  StateFile(std::filesystem::path path, std::filesystem::path output, const Model& model,
            report::Watch& watch);

  /// After each of the watch's steps. `rows` is null if there is no output.
  void save(const arrow::RecordBatch* rows);

 private:
  /// What the last run may not have written of its last rows.
  void send_again();
  /// The header, unless the output has it already.
  [[nodiscard]] std::string heading(const std::string& header);
  void send(std::string_view text);

  std::filesystem::path path_;
  std::filesystem::path output_;
  std::string model_;  // Its file's digest.
  report::Watch* watch_;
  std::optional<AtomicFile> end_;
  bool has_header_ = false;
  std::size_t state_size_ = 0;
  nlohmann::json unsent_;
};

}  // namespace ergon
