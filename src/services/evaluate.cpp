#include "evaluation/tagging_scores.hpp"
#include "io/sequences.hpp"
#include "io/table_writer.hpp"
#include "services/jobs.hpp"

namespace ergon {
namespace {

Outcome evaluate_on(const Tagger& tagger, const EvaluateJob& job, ProgressReporter& reporter) {
  io::SequenceCheck check(tagger);
  auto reader =
      io::open_sequences(job.data.path, tagger, /*needs_labels=*/true, job.format.encoding);
  report::TaggingScores scores(tagger);
  std::vector<double> log_probs;
  for (Sequence sequence; reader.next(sequence);) {
    log_probs.push_back(scores.add(sequence));
    check.add(sequence, reader.rows());
    reporter.step("scoring sequences", std::ssize(log_probs));
  }
  reporter.report_notices(check.notices());
  if (!job.output.empty())
    write_table(job.output, {"energy", "log_density"},
                at::stack({-at::tensor(log_probs), at::tensor(log_probs)}, 1));
  return {.text = scores.text(/*by_label=*/true), .json = scores.json()};
}

Outcome evaluate_on(const Model& model, const EvaluateJob& job, ProgressReporter& reporter) {
  return evaluate_rows(model, job, reporter);
}

Outcome evaluate_on(const ImagePrior& prior, const EvaluateJob& job, ProgressReporter& reporter) {
  return evaluate_images(prior, job, reporter);
}

}  // namespace

Outcome evaluate(const AnyModel& model, const EvaluateJob& job, ProgressReporter reporter) {
  if (!job.output.empty()) io::require_table_name(job.output);
  return std::visit([&](const auto& loaded) { return evaluate_on(loaded, job, reporter); }, model);
}

}  // namespace ergon
