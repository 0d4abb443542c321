#include <cmath>

#include "evaluation/tagging_scores.hpp"
#include "image/model.hpp"
#include "io/images/images.hpp"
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

/// One image at a time, since their sizes may differ.
Outcome evaluate_on(const ImagePrior& prior, const EvaluateJob& job, ProgressReporter& reporter) {
  std::vector<std::string> names;
  std::vector<double> energies;
  std::vector<double> sizes;
  const auto notices = each_image(job.data.path, [&](const std::string& name, const Tensor& image) {
    const auto x = image.size(0) < prior.channels() ? image.expand({3, -1, -1}) : image;
    try {
      if (!std::isfinite(energies.emplace_back(scalar(prior.energy(x.unsqueeze(0))))))
        throw bad_input("its energy is not finite.");
    } catch (const Error& error) {
      throw Error(error.kind(), fmt::format("{}: {}", name, error.what()));
    }
    sizes.push_back(static_cast<double>(x.numel()));
    names.push_back(name);
    reporter.step("scoring images", std::ssize(names));
  });
  reporter.report_notices(notices);

  const auto energy = at::tensor(energies);
  const auto each = energy / at::tensor(sizes);
  if (!job.output.empty()) {
    const auto& held_out = prior.stored().held_out_energies;
    const auto p_values = held_out.numel() == 0
                              ? at::full_like(each, NAN)
                              : share_as_high(held_out, each.to(at::kFloat)).to(at::kDouble);
    const auto rows = at::stack({energy, at::full_like(energy, NAN), p_values, each,
                                 at::arange(energy.size(0), at::kDouble)},
                                1);
    write_table(job.output, {"energy", "log_density", "p_value", "energy_per_value", "image"}, rows,
                io::is_npy_name(job.output) ? Levels() : Levels{{}, {}, {}, {}, names});
  }
  return {.text = fmt::format(
              "{} images, mean energy {:.4f} a value. An image prior has no likelihood.\n",
              names.size(), scalar(each.mean())),
          .json = {{"rows", names.size()},
                   {"energy_per_value", scalar(each.mean())},
                   {"log_likelihood", nullptr},
                   {"log_z", nullptr},
                   {"log_z_error", nullptr},
                   {"log_z_trusted", false}}};
}

}  // namespace

Outcome evaluate(const AnyModel& model, const EvaluateJob& job, ProgressReporter reporter) {
  if (!job.output.empty()) io::require_table_name(job.output);
  return std::visit([&](const auto& loaded) { return evaluate_on(loaded, job, reporter); }, model);
}

}  // namespace ergon
