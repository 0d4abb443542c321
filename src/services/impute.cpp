#include "io/table_reader.hpp"
#include "io/table_writer.hpp"
#include "services/jobs.hpp"

namespace ergon {

Outcome impute(const AnyModel& loaded, const ImputeJob& job, ProgressReporter reporter) {
  const auto& model = as_row_model(loaded);
  const auto& completing = model.stored().to<Completing>("fill in cells");
  const bool has_labels = model.stored().as<Labelling>() != nullptr;
  const bool is_live = job.is_piped();
  const auto interruption = stopping_with(reporter, is_live);
  auto reader =
      io::open_rows(job.data, model, job.format, {}, is_live ? reporter.keeps_waiting() : nullptr);
  if (has_labels) reader.read_unseen_levels_as(io::RowReader::Unseen::error);
  // Decimal commas need the semicolons that they came with.
  const auto writer = job.open_output(reader.heading().delimiter == ';' ? ';' : ',', is_live);

  std::int64_t rows = 0;
  std::int64_t cells = 0;
  std::int64_t impossible = 0;
  std::int64_t empty = 0;
  while (const auto block = reader.next()) {
    if (!block->faults.empty()) throw bad_input("{}", block->faults.begin()->second);
    auto imputation = model.impute(block->rows, job.level);
    // A model with targets fills those alone, and only a category can be ruled out.
    const auto filled = model.stored().has_targets()
                            ? imputation.mean.index_select(1, model.stored().targets)
                            : imputation.mean;
    if (!has_labels && model.summary().fit && continuous_columns(model.levels()).numel() == 0) {
      impossible += filled.isnan().any(1).sum().item<std::int64_t>();
    } else {
      reader.require_finite(
          filled,
          "the model gives the row's cells no probability, or none that it can compute with");
    }
    const auto is_empty =
        model.stored().rules().with_gaps(imputation.mean, block->rows.isnan()).isnan();
    for (auto* part :
         {&imputation.mean, &imputation.low, &imputation.high, &imputation.probability})
      *part = part->masked_fill(is_empty, NAN);
    auto notices = completing.imputation_doubts(block->rows);
    writer->write(*io::filled_batch(reader, *block, imputation, job.output, notices));
    reporter.report_notices(notices);
    empty += block->rows.isnan().all(1).sum().item<std::int64_t>();
    rows += block->rows.size(0);
    cells += (block->rows.isnan() & imputation.mean.isfinite()).sum().item<std::int64_t>();
    if (!is_live) reporter.step("filling rows", rows);
  }
  writer->commit();
  reporter.report_notices(reader.notices());
  if (empty > 0 && model.columns().size() > 1)
    reporter.notice(
        "rows_made_up",
        fmt::format("{} of the rows had no values at all, so what fills them is made up. If they "
                    "are blank lines of a spreadsheet, delete them.",
                    empty));
  if (impossible > 0)
    reporter.notice(
        "rows_ruled_out",
        fmt::format(
            "{} rows are left unfilled, since the model rules out the cells that they have.",
            impossible));
  return {.text = fmt::format("Filled {} cells in {} rows, and wrote {}\n", cells, rows,
                              job.output.string()),
          .json = {{"rows", rows},
                   {"filled", cells},
                   {"impossible_rows", impossible},
                   {"level", job.level},
                   {"output", job.output.string()}},
          .interrupted = reporter.is_stopped()};
}

}  // namespace ergon
