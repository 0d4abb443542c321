#include "services/evaluation_outputs.hpp"

namespace ergon {

EvaluationOutputs::EvaluationOutputs(const Model& model, const EvaluateJob& job,
                                     report::Watch& watch)
    : table_(model, job, watch),
      model_(&model),
      job_(&job),
      watch_(&watch),
      series_(watch.series_column() ? model.stored().series : "") {
  if (!job.state.empty()) {
    state_.emplace(job.state, job.output, model, watch);
  } else if (job.has_output()) {
    rows_ = job.open_output(',', job.is_live());
  }
  if (!job.episodes.empty()) episodes_.emplace(job.episodes, model, series_, job.is_live());
  if (job.monitoring != nullptr) watch.resume(job.monitoring->state, /*keeps_place=*/false);
}

void EvaluationOutputs::write(const report::Watch::Step& step) {
  // Episodes go first, since to write one again does no harm.
  const auto& closed = step.closed[0];
  closed_count_ += std::ssize(closed);
  if (episodes_ && !closed.empty()) episodes_->write(closed);
  if (job_->monitoring != nullptr) closed_.insert(closed_.end(), closed.begin(), closed.end());
  const auto rows = job_->has_output() ? table_.rows(step) : nullptr;
  if (state_) state_->save(rows.get());
  if (rows_) rows_->write(*rows);
}

void EvaluationOutputs::commit() {
  const auto open = watch_->open_episodes();
  // The next run goes on with these, and could not take them back from a pipe.
  if (episodes_ && !open.empty() && !(state_ && episodes_->is_stream())) episodes_->write(open);
  if (episodes_) episodes_->commit();
  if (rows_) rows_->commit();
  if (job_->monitoring == nullptr) return;
  const auto table = [&](const std::vector<report::Episode>& episodes) {
    std::vector<EpisodeRow> rows;
    rows.reserve(episodes.size());
    for (const auto& episode : episodes) rows.push_back(EpisodeRow::of(episode, *model_));
    return episode_batch(rows, *model_, series_);
  };
  *job_->monitoring = {.state = watch_->state(), .closed = table(closed_), .open = table(open)};
}

}  // namespace ergon
