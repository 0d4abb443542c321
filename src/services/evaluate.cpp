#include <cmath>

#include "image/model.hpp"
#include "io/batches.hpp"
#include "io/images.hpp"
#include "io/sequences.hpp"
#include "io/table_writer.hpp"
#include "report/tagging_scores.hpp"
#include "services/jobs.hpp"

namespace ergon {
namespace {

struct Totals {
  std::int64_t rows = 0;
  std::int64_t impossible = 0;
  std::int64_t incomplete = 0;
  std::int64_t empty = 0;
  double weight = 0;
  double log_likelihood = 0;
};

/// A row's likelihood is of the cells that it has, so gaps shift the mean.
void tell_of_gaps(const Totals& totals, ProgressReporter& reporter) {
  if (totals.empty > 0)
    reporter.notice(fmt::format("The mean leaves out {} of {} rows, which have no values.",
                                totals.empty, totals.rows));
  if (totals.incomplete > totals.empty)
    reporter.notice(fmt::format(
        "{} of {} rows have missing cells, so the mean is not comparable with that of whole rows.",
        totals.incomplete - totals.empty, totals.rows));
}

Outcome summarise(const Totals& totals, const LogZ& log_z) {
  const double mean = totals.log_likelihood / totals.weight;
  auto text = fmt::format("{} rows, mean log-likelihood {:.4f} nats a row", totals.rows, mean);
  if (log_z.error > 0) text += fmt::format(" (log Z is good to ± {:.4f})", log_z.error);
  if (totals.impossible > 0)
    text = fmt::format(
        "{} rows. The likelihood is zero: the model rules out {} of them. Fitting with a prior "
        "prevents that.",
        totals.rows, totals.impossible);
  if (!log_z.trusted)
    text = fmt::format("{} rows. There is no likelihood: log Z cannot be trusted, because {}.",
                       totals.rows, log_z.doubt);
  return {.text = text + "\n",
          .json = {{"rows", totals.rows},
                   {"impossible_rows", totals.impossible},
                   {"log_likelihood", log_z.trusted && totals.impossible == 0 ? nlohmann::json(mean)
                                                                              : nlohmann::json()},
                   {"log_z", log_z.value},
                   {"log_z_error", log_z.error},
                   {"log_z_trusted", log_z.trusted}}};
}

std::vector<std::string> output_columns(const Model& model, const EvaluateJob& job) {
  std::vector<std::string> names{"energy", "log_density", "p_value"};
  if (!job.score) return names;
  for (std::size_t j = 0; j < model.columns().size(); ++j) {
    if (model.levels()[j].empty()) names.push_back("score_" + model.columns()[j]);
  }
  return names;
}

Outcome evaluate_on(const Tagger& tagger, const EvaluateJob& job, ProgressReporter& reporter) {
  io::SequenceCheck check(tagger);
  auto reader = io::open_sequences(job.data, tagger, /*needs_labels=*/true);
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
  const auto& stored = model.stored();
  chains::Scorecard card;
  const auto& log_z = model.summary().log_z;
  auto reader = io::open_rows(job.data, model, job.format, job.weights);
  const auto continuous = continuous_columns(model.levels());
  if (const auto notice = reader.uncounted_notice()) reporter.notice(*notice);
  const auto writer = job.output.empty() ? nullptr : io::open_writer(job.output);

  Totals totals;
  while (const auto block = reader.next()) {
    const auto energy = model.energy(block->rows);
    // Only a category can be ruled out.
    const auto is_impossible = (energy == INFINITY) & (continuous.numel() < block->rows.size(1));
    reader.require_finite(energy.masked_fill(is_impossible, 0));
    const auto log_density = -energy - (log_z.trusted ? log_z.value : NAN);
    if (writer) {
      auto values = at::stack({energy, log_density, stored.p_value(block->rows, energy)}, 1);
      if (job.score)
        values = at::cat({values, model.score(block->rows).index_select(1, continuous)}, 1);
      writer->write(*io::to_batch(output_columns(model, job), values));
    }
    if (stored.has_targets()) report::score_labels(stored, *block, card);
    totals.rows += energy.size(0);
    totals.impossible += (is_impossible & (block->weights > 0)).sum().item<std::int64_t>();
    const auto is_empty = block->rows.isnan().all(1);
    totals.incomplete += incomplete_rows(block->rows).numel();
    totals.empty += is_empty.sum().item<std::int64_t>();
    const auto weights = block->weights.masked_fill(is_empty, 0);
    totals.weight += scalar(weights.sum());
    totals.log_likelihood += scalar(log_density.masked_fill(is_impossible, 0).dot(weights));
    reporter.step("scoring rows", totals.rows);
  }
  if (totals.weight == 0)
    throw bad_input("every row is empty or has a weight of 0, so there is no mean.");
  if (writer) writer->commit();
  reporter.report_notices(reader.notices());
  tell_of_gaps(totals, reporter);
  auto outcome = summarise(totals, log_z);
  if (stored.has_targets()) {
    outcome.text += report::scores_text(card, /*by_label=*/true);
    outcome.json.update(report::to_json(card));
  }
  return outcome;
}

/// One image at a time, since their sizes may differ.
Outcome evaluate_on(const ImagePrior& prior, const EvaluateJob& job, ProgressReporter& reporter) {
  std::vector<std::string> names;
  std::vector<double> energies;
  std::vector<double> sizes;
  const auto notices = each_image(job.data, [&](const std::string& name, const Tensor& image) {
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
