#include <arrow/record_batch.h>

#include <cmath>

#include "archive/summary_json.hpp"
#include "core/limits.hpp"
#include "image/model.hpp"
#include "inference/diagnostics.hpp"
#include "io/batches.hpp"
#include "io/cells/levels.hpp"
#include "io/images/images.hpp"
#include "io/stream.hpp"
#include "io/table_reader.hpp"
#include "io/table_writer.hpp"
#include "report/verdict.hpp"
#include "services/column_list.hpp"
#include "services/jobs.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kBlockRows = 1 << 14;
constexpr std::int64_t kBlockValues = 60000;  // Of images.

/// A number or a date is read as a table's cell would be.
double given_value(const Model& model, std::size_t column, std::string_view cell,
                   const TextFormat& format, ProgressReporter& reporter) {
  const auto& name = model.columns()[column];
  if (const auto& levels = model.levels()[column]; !levels.empty()) {
    if (const auto level = io::find_level(levels, cell)) return static_cast<double>(*level);
    throw bad_input("`given`: {} has no level {}. The model knows {}.", in_quotes(name),
                    in_quotes(cell), list_names(levels));
  }
  const auto batch = io::to_batch({name}, at::zeros({1, 1}), {{std::string(cell)}});
  const auto read = io::read_rows(
      {.path = "`given`", .batches = io::check(arrow::RecordBatchReader::Make({batch}), name)},
      model, at::tensor({static_cast<std::int64_t>(column)}), format);
  reporter.report_notices(read.notices);
  if (std::isnan(scalar(read.rows)))
    throw bad_input("`given` takes column=value, but {} got {}.", in_quotes(name), in_quotes(cell));
  return scalar(read.rows);
}

Tensor given_row(const Model& model, const SampleJob& job, ProgressReporter& reporter) {
  std::vector<std::string> names;
  std::vector<std::string_view> cells;
  for (const std::string_view pair : job.given) {
    // A name or a level may have a = of its own.
    auto sign = pair.find('=');
    while (sign != pair.rfind('=') &&
           !find_column(model.columns(), pair.substr(0, sign), "the model"))
      sign = pair.find('=', sign + 1);
    if (sign == std::string_view::npos)
      throw bad_input("`given` takes column=value, but got {}.", in_quotes(pair));
    names.emplace_back(pair.substr(0, sign));
    cells.push_back(trim(pair.substr(sign + 1)));
  }
  auto row = at::full({std::ssize(model.columns())}, NAN, at::kDouble);
  for (std::size_t i = 0;
       const auto position : require_columns(model.columns(), names, "the model"))
    values_of(row)[position] = given_value(model, position, cells[i++], job.format, reporter);
  return row;
}

Outcome draw(const Tagger& tagger, const SampleJob& /*job*/, ProgressReporter& /*reporter*/) {
  throw bad_input("{}, which draws nothing. It works with tag, eval, info and report.",
                  what_it_is(tagger));
}

/// Writes draws, and counts them.
class DrawWriter {
 public:
  DrawWriter(const Model& model, const SampleJob& job)
      : model_(&model), writer_(job.open_output()) {
    // Parquet and .npy are for programs, which want plain numbers.
    if (io::is_text_format(job.output)) forms_ = io::Forms::from(model.stored().forms);
  }

  /// `kept` has more columns for the same rows.
  void write(const Tensor& draws,
             const std::vector<std::pair<std::string, std::shared_ptr<arrow::Array>>>& kept = {}) {
    ColumnList columns;
    columns.add(*io::to_batch(model_->columns(), draws, model_->levels(), model_->dates(), forms_));
    for (const auto& [name, cells] : kept) columns.add(name, cells);
    writer_->write(*columns.batch());
    rows += draws.size(0);
    if (const auto* predictor = model_->stored().as<Forecasting>())
      outside_ += predictor->is_outside(draws).sum().item<std::int64_t>();
  }

  void commit(ProgressReporter& reporter) {
    writer_->commit();
    if (outside_ > 0)
      reporter.notice(
          "outside",
          fmt::format("{} of {} draws are for rows that lack most inputs or are unlike those of "
                      "training, so do not trust them.",
                      outside_, rows));
  }

  std::int64_t rows = 0;

 private:
  const Model* model_;
  std::shared_ptr<io::TableWriter> writer_;
  io::Forms forms_;
  std::int64_t outside_ = 0;
};

void draw_afresh(const Model& model, const SampleJob& job, ProgressReporter& reporter,
                 DrawWriter& writer) {
  const auto given = given_row(model, job, reporter);
  const auto rows = job.rows.value_or(SampleJob::kRows);
  auto generator = seeded_generator(job.seed);
  while (writer.rows < rows) {
    reporter.step("drawing rows", writer.rows, rows);
    const auto count = std::min(kBlockRows, rows - writer.rows);
    const auto seed = child_seed(generator);
    writer.write(job.given.empty() ? model.sample(count, seed) : model.sample(count, given, seed));
  }
}

/// Each block has chains of its own. Gives the diagnostics of those that mixed worst.
ChainDiagnostics draw_by_chains(const Model& model, const SampleJob& job,
                                const std::string& sampler, ProgressReporter& reporter,
                                DrawWriter& writer) {
  const auto rows = job.rows.value_or(SampleJob::kRows);
  auto generator = seeded_generator(job.seed);
  const auto tell = [&](const Progress& /*within*/) {
    reporter.step("drawing rows", writer.rows, rows);
    return true;
  };
  std::optional<ChainDiagnostics> worst;
  Notices notices;
  while (writer.rows < rows) {
    const auto samples =
        model.stored()
            .to<Chained>("draw by a `sampler`")
            .sample_by(sampler, std::min(kBlockRows, rows - writer.rows), tell, generator);
    writer.write(samples.draws);
    if (samples.notices.size() > notices.size()) notices = samples.notices;
    worst = worst ? worst_of(*worst, samples.chains) : samples.chains;
  }
  reporter.report_notices(notices);
  return worst.value_or(ChainDiagnostics());
}

/// Each row's draws stand together.
void draw_for_rows(const Model& model, const SampleJob& job, ProgressReporter& reporter,
                   DrawWriter& writer) {
  if (!job.given.empty()) throw bad_input("the table gives the inputs, so leave `given` out.");
  const auto& stored = model.stored();
  const auto& predictor = stored.to<Forecasting>("draw for the rows of a table");
  auto reader = io::open_inputs(job.data, model, job.format);
  const auto& heading = reader.heading();
  const auto places = require_columns(heading.columns, job.keep, heading.file);
  const auto each = job.rows.value_or(1);
  auto generator = seeded_generator(job.seed);
  while (const auto block = reader.next()) {
    const auto x = stored.with_inputs(block->rows.masked_fill(block->unseen, NAN));
    for (std::int64_t first = 0, end = each * x.size(0); first < end; first += kBlockRows) {
      const auto rows = at::arange(first, std::min(first + kBlockRows, end)).floor_divide(each);
      std::vector<std::pair<std::string, std::shared_ptr<arrow::Array>>> kept;
      kept.reserve(places.size());
      for (const auto place : places)
        kept.emplace_back(heading.columns[place],
                          cells_at(*block->cells->column(static_cast<int>(place)), rows));
      writer.write(predictor.draw_targets(x.index_select(0, rows), generator), kept);
      reporter.step("drawing rows", writer.rows);
    }
  }
  reporter.report_notices(reader.notices());
}

Outcome draw(const Model& model, const SampleJob& job, ProgressReporter& reporter) {
  if (io::is_npy_name(job.output) && !model.dates().empty())
    throw bad_input("the model has dates, which .npy cannot hold. Write CSV or Parquet.");
  DrawWriter writer(model, job);
  Outcome outcome{.text = {}, .json = nlohmann::json::object()};
  if (job.sampler) {
    const auto chains = draw_by_chains(model, job, *job.sampler, reporter, writer);
    outcome = {.text = report::as_lines({{"Chains", report::chains_line(chains)}}),
               .json = {{"chains", chains}}};
  } else {
    (job.data.empty() ? draw_afresh : draw_for_rows)(model, job, reporter, writer);
  }
  writer.commit(reporter);
  outcome.text += fmt::format("Wrote {} rows to {}\n", writer.rows, job.output.string());
  outcome.json.update(
      {{"rows", writer.rows}, {"columns", model.columns()}, {"output", job.output.string()}});
  return outcome;
}

Outcome draw(const ImagePrior& prior, const SampleJob& job, ProgressReporter& reporter) {
  io::require_image_name(job.output);
  std::optional<std::string> label;
  for (const std::string_view pair : job.given) {
    const auto sign = pair.find('=');
    if (label || sign == std::string_view::npos ||
        lower_case(trim(pair.substr(0, sign))) != "label")
      throw bad_input(
          "for images, `given` takes one class, as label=7. To draw an image given part of it, use "
          "solve --posterior.");
    const auto cell = trim(pair.substr(sign + 1));
    const auto known = io::find_level(prior.labels(), cell);
    label = known ? prior.labels()[*known] : std::string(cell);
  }
  std::ignore = prior.sample(0, 0, label);  // It refuses a class that it does not know.
  const auto count = job.rows.value_or(SampleJob::kRows);
  const auto values = c10::multiply_integers(prior.stored().drawn_shape());
  if (count > kMostPixels / values)
    throw bad_input("{} images would be past the limit of {} values. Draw fewer.", count,
                    kMostPixels);
  const auto distinct = prior.stored().distinct_draws();
  const auto block = distinct < INT64_MAX ? distinct : 1 + kBlockValues / values;
  auto generator = seeded_generator(job.seed);
  std::vector<Tensor> blocks;
  for (std::int64_t done = 0; done < count; done += block) {
    reporter.step("drawing images", done, count);
    blocks.push_back(prior.sample(std::min(block, count - done), child_seed(generator), label));
  }
  io::write_images(job.output, at::cat(blocks));
  return {.text = fmt::format("Wrote {} images to {}\n", count, job.output.string()),
          .json = {{"rows", count}, {"output", job.output.string()}}};
}

}  // namespace

Outcome sample(const AnyModel& model, const SampleJob& job, ProgressReporter reporter) {
  if (!job.data.empty() && !std::holds_alternative<Model>(model))
    throw bad_input("only a model with a `target` draws for the rows of a table, and {} has none.",
                    stored_in(model).source);
  if (job.data.empty() && !job.keep.empty())
    throw bad_input("`keep` copies columns of a table. Name one.");
  if (job.sampler &&
      (!job.given.empty() || !job.data.empty() || !std::holds_alternative<Model>(model)))
    throw bad_input(
        "`sampler` draws whole rows of a table. It works with neither `given`, data nor images.");
  const auto interruption = stopping_with(reporter);
  return std::visit([&](const auto& loaded) { return draw(loaded, job, reporter); }, model);
}

}  // namespace ergon
