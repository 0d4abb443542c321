#pragma once

#include "services/episode_file.hpp"
#include "services/result_table.hpp"
#include "services/state_file.hpp"

namespace ergon {

/// Writes what a watch finds, and keeps its state. All three must outlive it.
class EvaluationOutputs {
 public:
  EvaluationOutputs(const Model& model, const EvaluateJob& job, report::Watch& watch);

  void write(const report::Watch::Step& step);
  void commit();

  /// With those that are still open.
  [[nodiscard]] std::int64_t episodes() const {
    return closed_count_ + std::ssize(watch_->open_episodes());
  }

 private:
  ResultTable table_;
  const Model* model_;
  const EvaluateJob* job_;
  report::Watch* watch_;
  std::string series_;
  std::optional<StateFile> state_;
  std::shared_ptr<io::TableWriter> rows_;
  std::optional<EpisodeFile> episodes_;
  std::vector<report::Episode> closed_;  // For the job's `monitoring`.
  std::int64_t closed_count_ = 0;
};

}  // namespace ergon
