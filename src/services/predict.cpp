#include <arrow/record_batch.h>

#include "io/batches.hpp"
#include "io/images/images.hpp"
#include "io/table_reader.hpp"
#include "io/table_writer.hpp"
#include "services/column_list.hpp"
#include "services/jobs.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kReasons = 3;

/// Lays out a forecast: each target and then its quantiles or probabilities, and last `outside`.
class PredictionTable {
 public:
  PredictionTable(const RowModel& model, const PredictJob& job)
      : levels_(model.levels_at(model.targets)) {
    std::vector<std::string> endings{"low", "high"};
    if (!job.quantiles.empty()) endings.clear();
    for (const double share : job.quantiles) endings.push_back(fmt::format("q{}", share));
    for (std::size_t t = 0; const auto& target : model.names_at(model.targets)) {
      const auto first = names_.size();
      const auto& levels = levels_[t++];
      names_.push_back(target);
      // An array has no place for a level's name.
      if (!io::is_npy_name(job.output)) {
        spelt_.resize(first);
        spelt_.push_back(levels);
      }
      for (const auto& level : levels) names_.push_back(fmt::format("p_{}_{}", target, level));
      for (std::size_t q = 0; levels.empty() && q < endings.size(); ++q)
        names_.push_back(fmt::format("{}_{}", target, endings[q]));
      is_date_.push_back(std::ranges::count(model.dates, target) > 0);
      if (is_date_.back() && !io::is_npy_name(job.output))
        dates_.insert(dates_.end(), names_.begin() + static_cast<std::ptrdiff_t>(first),
                      names_.end());
    }
    names_.emplace_back("outside");
  }

  /// The rows that `is_bad` marks have no values.
  [[nodiscard]] std::shared_ptr<arrow::RecordBatch> rows(const Forecast& forecast,
                                                         const Tensor& outside,
                                                         const Tensor& is_bad) const {
    std::vector<Tensor> parts;
    for (std::int64_t t = 0, first = 0; const auto& levels : levels_) {
      const auto estimates = forecast.estimates.select(1, t);
      parts.push_back(is_date_[t] ? estimates.round() : estimates);
      parts.push_back(levels.empty() ? forecast.quantiles.select(1, t)
                                     : forecast.probabilities.narrow(1, first, std::ssize(levels)));
      first += std::ssize(levels);
      ++t;
    }
    parts.push_back(outside);
    return io::to_batch(names_, at::column_stack(parts).masked_fill(is_bad.unsqueeze(1), NAN),
                        spelt_, dates_);
  }

 private:
  Levels levels_;  // For each target.
  std::vector<bool> is_date_;
  std::vector<std::string> names_;
  Levels spelt_;
  std::vector<std::string> dates_;
};

using Words = std::vector<std::optional<std::string>>;

/// For each target, the inputs that moved it most, and by how much.
void add_reasons(ColumnList& columns, const RowModel& model, const Tensor& effects,
                 const Tensor& is_bad) {
  const auto inputs = model.names_at(model.inputs());
  const auto order = effects.abs().argsort(/*stable=*/true, 2, /*descending=*/true);
  for (std::int64_t t = 0; const auto& target : model.names_at(model.targets)) {
    for (std::int64_t k = 0; k < std::min(kReasons, std::ssize(inputs)); ++k) {
      const auto places = order.select(1, t).narrow(1, k, 1).contiguous();
      const auto sizes = to_vector(effects.select(1, t).gather(1, places));
      Words names(sizes.size());
      std::vector<std::optional<double>> cells(sizes.size());
      for (std::size_t row = 0; row < sizes.size(); ++row) {
        if (values_of<bool>(is_bad)[row]) continue;
        names[row] = inputs[values_of<std::int64_t>(places)[row]];
        cells[row] = sizes[row];
      }
      columns.add(fmt::format("{}_reason_{}", target, k + 1), names);
      columns.add(fmt::format("{}_effect_{}", target, k + 1), cells);
    }
    ++t;
  }
}

Words names_of(const RowModel& model, const Tensor& places) {
  Words names;
  for (const auto j : values_of<std::int64_t>(places))
    names.push_back(j < 0 ? std::nullopt : std::optional(model.columns[j]));
  return names;
}

}  // namespace

Outcome predict(const AnyModel& loaded, const PredictJob& job, ProgressReporter reporter) {
  const auto& model = as_row_model(loaded);
  const auto& stored = model.stored();
  const auto& predictor = stored.to<Forecasting>("predict");
  const auto shares =
      job.quantiles.empty() ? interval_shares(job.level) : checked_shares(job.quantiles);
  const auto estimator = estimator_named(job.estimate.value_or(""));
  const bool takes_names = !io::is_npy_name(job.output);
  if (job.explain && !takes_names)
    throw bad_input("`explain` gives names, which .npy cannot hold. Write CSV or Parquet.");
  // This leaves nothing slow for a live stream's first row.
  std::ignore = predictor.forecast(
      stored.with_inputs(at::empty({0, stored.inputs().numel()}, at::kDouble)), shares, estimator);
  if (!job.quantiles.empty() && continuous_columns(stored.levels_at(stored.targets)).numel() == 0)
    throw bad_input(
        "a category has no `quantiles`. Leave them out, to get its levels' probabilities.");
  const bool is_live = job.is_piped();
  const auto interruption = stopping_with(reporter, is_live);
  auto reader =
      io::open_inputs(job.data, model, job.format, is_live ? reporter.keeps_waiting() : nullptr);
  const auto& heading = reader.heading();
  const auto kept = require_columns(heading.columns, job.keep, heading.file);
  const PredictionTable table(stored, job);
  const auto writer = job.open_output(',', is_live);
  std::int64_t rows = 0;
  std::int64_t outside = 0;
  std::int64_t incomplete = 0;
  std::int64_t bad = 0;
  while (const auto block = reader.next()) {
    const auto is_bad = at::zeros({block->rows.size(0)}, at::kBool);
    for (const auto& [row, message] : block->faults) {
      is_bad[row] = true;
      reporter.notice("bad_line", message + " Its results are NA.");
    }
    const auto x = stored.with_inputs(block->rows.masked_fill(is_bad.unsqueeze(1), NAN));
    const auto forecast = predictor.forecast(x, shares, estimator);
    reader.require_finite(forecast.estimates);
    const auto strangest = predictor.outside_column(x).masked_fill(is_bad, -1);
    const auto is_outside = strangest >= 0;
    ColumnList columns;
    columns.add(*table.rows(forecast, is_outside, is_bad));
    for (const auto place : kept)
      columns.add(heading.columns[place], block->cells->column(static_cast<int>(place)));
    if (takes_names) columns.add("outside_column", names_of(stored, strangest));
    if (job.explain) add_reasons(columns, stored, predictor.effects(x), is_bad);
    writer->write(*columns.batch());
    rows += x.size(0);
    outside += is_outside.sum().item<std::int64_t>();
    incomplete += (block->rows.isnan().any(1) & ~is_bad).sum().item<std::int64_t>();
    bad += std::ssize(block->faults);
    if (!is_live) reporter.step("predicting", rows);
  }
  writer->commit();
  const Ranks ranks(job.data.team);
  for (auto* count : {&rows, &outside, &incomplete}) *count = ranks.count(*count);
  reporter.report_notices(ranks.gather(reader.notices()));
  if (incomplete > 0)
    reporter.notice("missing_inputs",
                    fmt::format("{} of {} rows lack an input, and are predicted from the others.",
                                incomplete, rows));
  if (outside > 0)
    reporter.notice(
        "outside",
        fmt::format("{} of {} rows are unlike those of training, so trust "
                    "neither their estimates nor their "
                    "intervals. The column outside marks them, and outside_column says why.",
                    outside, rows));
  return {.text = fmt::format("Predicted {}, and wrote {}\n", counted(rows, "row"),
                              job.output.string()),
          .json = {{"rows", rows},
                   {"targets", model.targets()},
                   {"outside_rows", outside},
                   {"bad_rows", bad},
                   {"output", job.output.string()}},
          .interrupted = reporter.is_stopped(),
          .had_bad_input = bad > 0};
}

}  // namespace ergon
