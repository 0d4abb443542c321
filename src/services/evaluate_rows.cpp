#include "core/descriptors.hpp"
#include "core/options.hpp"
#include "evaluation/backtest.hpp"
#include "evaluation/tagging_scores.hpp"
#include "io/images/images.hpp"
#include "rows/prediction_scores.hpp"
#include "services/evaluation_outputs.hpp"

namespace ergon {
namespace {

struct Totals {
  std::int64_t rows = 0;
  std::int64_t impossible = 0;
  std::int64_t incomplete = 0;
  std::int64_t empty = 0;
  double weight = 0;
  double log_likelihood = 0;
  std::int64_t unexplained = 0;  ///< Alarms that no single column explains.
  std::int64_t episodes = 0;
  std::int64_t learnt = 0;  ///< Rows of a log.

  void add(const report::Watch::Step& step, const Model& model) {
    const auto& energy = step.scores.energy;
    const auto own_weights = step.block.weights.index_select(0, step.rows);
    const auto is_impossible = energy.isinf();
    const auto cells = model.stored().as<Forecasting>() != nullptr
                           ? step.x.index_select(1, model.stored().targets)
                           : step.x.slice(1, model.is_log() ? 1 : 0);
    const auto holed = incomplete_rows(cells);
    const auto is_empty = at::zeros_like(is_impossible)
                              .index_copy_(0, holed, cells.index_select(0, holed).isnan().all(1));
    rows += energy.size(0);
    impossible += (is_impossible & (own_weights > 0)).sum().item<std::int64_t>();
    incomplete += holed.numel();
    empty += is_empty.sum().item<std::int64_t>();
    const auto weights = own_weights.masked_fill(is_empty, 0);
    weight += scalar(weights.sum());
    log_likelihood -=
        scalar((energy + model.summary().log_z.value).masked_fill(is_impossible, 0).dot(weights));
    if (model.is_log())
      learnt += std::llround(scalar(step.pagings[0].readings.select(1, Paging::kLearnt).sum()));
    if (step.blame.columns.defined())
      unexplained += (~step.blame.is_alone).sum().item<std::int64_t>();
  }

  void pool(const Ranks& ranks) {
    for (auto* count : {&rows, &impossible, &incomplete, &empty, &unexplained})
      *count = ranks.count(*count);
    for (auto* sum : {&weight, &log_likelihood}) *sum = ranks.sum(*sum);
  }
};

/// A row's likelihood is of the cells that it has, so gaps shift the mean.
void tell_of_gaps(const Totals& totals, bool has_targets, ProgressReporter& reporter) {
  if (totals.empty > 0)
    reporter.notice("mean_leaves_out",
                    fmt::format("The mean leaves out {} of {} rows, which have no {}.",
                                totals.empty, totals.rows, has_targets ? "target" : "values"));
  if (totals.incomplete > totals.empty)
    reporter.notice("mean_has_gaps", fmt::format("{} of {} rows have missing cells, so the mean is "
                                                 "not comparable with that of whole rows.",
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

void add_alarms(Outcome& outcome, const Totals& totals, const report::Watch& watch,
                const EvaluateJob& job, const Model& model) {
  const bool is_log = model.is_log();
  const auto alarms = watch.count().alarms;
  const double rate = job.rate.value_or(defaults::kRate);
  outcome.json.update({{"rate", rate},
                       {"alarms", alarms},
                       {"moved", watch.count().moved()},
                       {"bad_rows", watch.bad_rows()}});
  outcome.text +=
      fmt::format("{} ({:.2f}% of the rows) at a rate of {:.3g}%", counted(alarms, "alarm"),
                  100 * static_cast<double>(alarms) / static_cast<double>(totals.rows), 100 * rate);
  if (!job.episodes.empty() || is_log) outcome.json["episodes"] = totals.episodes;
  if (!job.episodes.empty() && !is_log)
    outcome.text += fmt::format(", in {}", counted(totals.episodes, "episode"));
  if (totals.unexplained > 0)
    outcome.text += fmt::format("; no single column explains {} of them", totals.unexplained);
  outcome.text += "\n";
  const auto bad_cells = watch.reader().bad_cells();
  if (is_log) {
    outcome.json.update({{"learnt", totals.learnt}, {"bad_cells", bad_cells}});
    outcome.text += counted(totals.episodes, "episode");
    if (totals.learnt > 0)
      outcome.text +=
          fmt::format("; {} did not page, since the like has come and gone before and was learnt",
                      counted(totals.learnt, "row"));
    outcome.text += "\n";
  }
  if (bad_cells > 0)
    outcome.text += fmt::format("{} counted as missing\n", counted(bad_cells, "bad cell"));
  if (watch.bad_rows() > 0)
    outcome.text += fmt::format("{} got NA\n", counted(watch.bad_rows(), "bad line"));
  outcome.had_bad_input = watch.bad_rows() + bad_cells > 0 || !watch.scorer().fault().empty();
}

void check_job(const Model& model, const EvaluateJob& job) {
  if (job.data.team != nullptr &&
      (model.is_log() || !job.episodes.empty() || model.stored().as<Labelling>() != nullptr))
    throw bad_input(
        "ranks cannot share a log, `episodes` or a CRF's scores. Run it without a launcher.");
  if (job.score) std::ignore = model.stored().to<Joint>("give the density's slope");
  if ((job.explain || !job.episodes.empty()) && model.stored().as<Labelling>() != nullptr)
    throw bad_input("`explain` and `episodes` need a model of all the columns, and {} is a CRF.",
                    model.stored().source);
  if (!job.state.empty() && !model.is_log())
    throw bad_input("`state` is for a model of a log, and {} takes each row by itself.",
                    model.stored().source);
  if (!job.state.empty() && (descriptor_of(job.state) || std::filesystem::is_other(job.state)))
    throw bad_input("`state` is read again by the next run, so it must be a file.");
  if (!job.state.empty() && !io::can_append_to(job.output))
    throw bad_input(
        "with `state`, each run adds to {}, which must be plain text. Write CSV or TSV.",
        job.output.string());
  if (!job.state.empty() && !job.incidents.empty())
    throw bad_input("`incidents` scores one pass over a whole log, so it cannot go with `state`.");
  if (job.explain && io::is_npy_name(job.output))
    throw bad_input("`explain` writes names, and .npy holds numbers only. Write CSV or Parquet.");
}

void require_a_mean(const Totals& totals, const Model& model, const report::Watch& watch) {
  if (totals.weight > 0) return;
  if (model.stored().as<Forecasting>() != nullptr)
    throw bad_input(
        "no row has a target and a weight, so there is nothing to score. To get the targets, use "
        "predict.");
  throw bad_input("every row is {}empty or has a weight of 0, so there is no mean.",
                  watch.bad_rows() > 0 ? "bad, " : "");
}

report::Watch::Settings settings_for(const Model& model, const EvaluateJob& job) {
  return {.data = job.data,
          .format = job.format,
          .weights = job.weights,
          .rates = report::Backtest::rates_for(job.rate.value_or(defaults::kRate), job.incidents),
          .blames = job.explain || (!job.episodes.empty() && !model.is_log()),
          .is_live = job.is_live()};
}

Outcome no_new_rows(const ProgressReporter& reporter) {
  return {.text = "There were no new rows.\n",
          .json = {{"rows", 0}},
          .interrupted = reporter.is_stopped()};
}

/// The first target's figures also stand at the top of the JSON.
void add_predictions(Outcome& outcome, const std::vector<TargetScores>& all) {
  outcome.json["targets"] = all;
  auto first = outcome.json["targets"][0];
  for (const auto* key : {"column", "rows"}) first.erase(key);
  outcome.json.update(first);
  for (const auto& scores : all)
    outcome.text += fmt::format("{}: {}\n", in_quotes(scores.column), scores_line(scores));
}

/// The figures at the job's own rate stand at the top of the JSON, and `trade` has every rate's.
void add_backtest(Outcome& outcome, const report::Backtest& backtest) {
  const auto [chosen, results] = backtest.trade();
  outcome.text += backtest.text(chosen);
  outcome.json.update(backtest.json(chosen));
  for (const auto& result : results) outcome.json["trade"].push_back(backtest.json(result));
}

}  // namespace

Outcome evaluate_rows(const Model& model, const EvaluateJob& job, ProgressReporter& reporter) try {
  check_job(model, job);
  const auto interruption = stopping_with(reporter, job.is_live() || job.monitoring != nullptr);
  const Ranks ranks(job.data.team);

  report::Watch watch(model, settings_for(model, job), reporter);
  std::optional<report::Backtest> backtest;
  if (!job.incidents.empty()) backtest.emplace(model, watch, job.incidents);
  EvaluationOutputs outputs(model, job, watch);

  const auto* const predictor = model.stored().as<Forecasting>();
  const bool has_labels = model.stored().as<Labelling>() != nullptr;
  Totals totals;
  chains::Scorecard card;
  PredictionScores predictions(model.stored(), /*has_curves=*/false);
  try {
    while (const auto step = watch.next()) {
      outputs.write(*step);
      if (step->x.size(0) == 0) continue;
      totals.add(*step, model);
      if (backtest) backtest->add(*step);
      if (has_labels && step->block.faults.empty())
        report::score_labels(model.stored(), step->block, card);
      if (predictor != nullptr)
        predictions.add(step->x,
                        predictor->forecast(step->x, predictions.shares(), Estimator::mean),
                        step->block.weights.index_select(0, step->rows));
    }
    totals.pool(ranks);
    predictions.pool(ranks);
    if (watch.overlap() == 0 && job.monitoring == nullptr && !reporter.is_stopped())
      require_a_mean(totals, model, watch);
  } catch (const Error&) {
    if (job.is_live()) outputs.commit();
    throw;
  }
  outputs.commit();
  watch.finish();
  totals.episodes = outputs.episodes();
  if (totals.weight == 0) return no_new_rows(reporter);

  tell_of_gaps(totals, predictor != nullptr, reporter);
  auto outcome = summarise(totals, model.summary().log_z);
  if (predictor != nullptr) add_predictions(outcome, predictions.result());
  add_alarms(outcome, totals, watch, job, model);
  if (backtest) add_backtest(outcome, *backtest);
  outcome.interrupted = reporter.is_stopped();
  if (has_labels) {
    outcome.text += report::scores_text(card, /*by_label=*/true);
    outcome.json.update(report::to_json(card));
  }
  return outcome;
} catch (const io::NoRows&) {
  if (!std::filesystem::exists(job.state)) throw;
  return no_new_rows(reporter);
}

}  // namespace ergon
