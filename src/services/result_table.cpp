#include "services/result_table.hpp"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include "io/batches.hpp"
#include "io/cells/dates.hpp"
#include "io/images/images.hpp"

namespace ergon {
namespace {

/// To the digits that matter beside a range of this width.
double shortened(double value, double width) {
  if (!(width > 0) || !std::isfinite(width)) return value;
  const double scale = std::pow(10.0, 3 - std::floor(std::log10(width)));
  return scale >= 1 && scale < 1e22 ? std::round(value * scale) / scale + 0.0 : value;
}

}  // namespace

ResultTable::ResultTable(const Model& model, const EvaluateJob& job, const report::Watch& watch)
    : model_(&model), job_(&job), watch_(&watch) {
  const auto& heading = watch.reader().heading();
  if (model.is_log()) kept_.push_back(watch.reader().positions()[0]);
  if (const auto series = watch.series_column(); series && !io::is_npy_name(job.output))
    kept_.push_back(*series);
  for (const auto place : require_columns(heading.columns, job.keep, heading.file)) {
    if (std::ranges::count(kept_, place) == 0) kept_.push_back(place);
  }
  for (std::size_t j = model.is_log() ? 1 : 0; j < model.columns().size(); ++j)
    has_words_ |= !model.levels()[j].empty() || watch.reader().is_date(j);
}

void ResultTable::add_scores(ColumnList& columns, const report::Watch::Step& step) const {
  std::vector<std::string> names{"energy", "log_density", "p_value"};
  const auto continuous = continuous_columns(model_->levels());
  for (const auto j : values_of<std::int64_t>(continuous)) {
    if (job_->score) names.push_back("score_" + model_->columns()[j]);
  }
  names.emplace_back("anomaly");
  if (job_->rate) names.emplace_back("alarm");

  const auto values = at::full({step.block.rows.size(0), std::ssize(names)}, NAN, at::kDouble);
  if (step.x.size(0) > 0) {
    const auto& [energy, p_value, anomaly] = step.scores;
    const auto& log_z = model_->summary().log_z;
    std::vector parts{energy, -energy - (log_z.trusted ? log_z.value : NAN), p_value};
    if (job_->score) parts.push_back(model_->score(step.x).index_select(1, continuous));
    parts.push_back(anomaly);
    if (job_->rate) parts.push_back(at::zeros_like(anomaly).index_fill_(0, step.alarms, 1));
    values.index_copy_(0, step.rows, at::column_stack(parts));
  }
  columns.add(*io::to_batch(names, values));
}

void ResultTable::add_blame(ColumnList& columns, const report::Watch::Step& step) const {
  using Words = std::vector<std::optional<std::string>>;
  Words culprits(step.block.rows.size(0));
  std::vector numbers(4, std::vector<std::optional<double>>(culprits.size()));
  for (const auto& [row, message] : step.block.faults) {
    culprits[row] = "NA";
    for (auto& cells : numbers) cells[row] = NAN;
  }
  auto extents = culprits;
  std::vector words(4, culprits);
  const auto& blame = step.blame;
  for (std::int64_t i = 0; blame.columns.defined() && i < blame.columns.numel(); ++i) {
    const auto alarm = step.alarms[i].item<std::int64_t>();
    const auto row = step.rows[alarm].item<std::int64_t>();
    const auto j = blame.columns[i].item<std::int64_t>();
    culprits[row] = model_->columns()[j];
    extents[row] = blame.is_alone[i].item<bool>() ? "one column" : "no single column";
    const double width = scalar(blame.high[i] - blame.low[i]);
    const std::array values{scalar(step.x[alarm][j]), shortened(scalar(blame.expected[i]), width),
                            shortened(scalar(blame.low[i]), width),
                            shortened(scalar(blame.high[i]), width)};
    for (std::size_t k = 0; k < values.size(); ++k) {
      if (std::isnan(values[k])) continue;
      numbers[k][row] = values[k];
      words[k][row] = spell(step, row, j, values[k]);
    }
  }
  columns.add("culprit", culprits);
  for (std::size_t k = 0;
       const auto* name : {"observed", "expected", "expected_low", "expected_high"}) {
    has_words_ ? columns.add(name, words[k]) : columns.add(name, numbers[k]);
    ++k;
  }
  columns.add("explained_by", extents);
}

void ResultTable::add_paging(ColumnList& columns, const report::Watch::Step& step) {
  const auto values = at::full({step.block.rows.size(0), Paging::kFields}, NAN, at::kDouble);
  if (step.x.size(0) > 0) values.index_copy_(0, step.rows, step.pagings[0].readings);
  columns.add(*io::to_batch({Paging::kNames.begin(), Paging::kNames.end()}, values));
}

void ResultTable::add_rules(ColumnList& columns, const report::Watch::Step& step) const {
  const auto& rules = model_->stored().rules();
  std::vector<std::optional<std::string>> texts(step.block.rows.size(0));
  const auto broken = rules.broken(step.x).nonzero().contiguous();
  const auto pairs = values_of<std::int64_t>(broken);
  for (std::size_t i = 0; i < pairs.size(); i += 2) {
    auto& text = texts[step.rows[pairs[i]].item<std::int64_t>()];
    text = (text ? *text + "; " : "") + rules.all()[pairs[i + 1]].text(model_->columns());
  }
  columns.add("broken_rule", texts);
}

std::string ResultTable::spell(const report::Watch::Step& step, std::int64_t row,
                               std::size_t column, double value) const {
  const auto& levels = model_->levels()[column];
  if (levels.empty())
    return watch_->reader().is_date(column) ? io::spell_iso(value) : fmt::to_string(value);
  if (const auto level = static_cast<std::size_t>(value); level < levels.size())
    return levels[level];
  const auto& cells =
      step.block.cells->column(static_cast<int>(watch_->reader().positions()[column]));
  return std::string(trim(io::to_text(cells->Slice(row, 1))->GetView(0)));
}

std::shared_ptr<arrow::RecordBatch> ResultTable::rows(const report::Watch::Step& step) const {
  ColumnList columns;
  add_scores(columns, step);
  if (job_->explain) add_blame(columns, step);
  if (job_->explain && !model_->stored().rules().empty()) add_rules(columns, step);
  for (const auto place : kept_) {
    // An array has no place for a date as it is spelt.
    const bool is_seconds = model_->is_log() && place == kept_[0] && io::is_npy_name(job_->output);
    columns.add(watch_->reader().heading().columns[place],
                is_seconds ? io::to_batch({""}, step.block.rows.slice(1, 0, 1))->column(0)
                           : step.block.cells->column(static_cast<int>(place)));
  }
  // A program knows an array's columns by their places.
  if (model_->is_log() && !io::is_npy_name(job_->output)) add_paging(columns, step);
  return columns.batch();
}

}  // namespace ergon
