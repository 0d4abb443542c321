#include "io/table_reader.hpp"

#include <numeric>
#include <ranges>

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include "core/errors.hpp"
#include "io/background.hpp"
#include "io/batches.hpp"
#include "io/columns.hpp"
#include "io/parquet_folder.hpp"
#include "io/stream.hpp"
#include "rows/model.hpp"

namespace ergon::io {

namespace {

constexpr std::int64_t kMostLiveRows = 1024;
constexpr std::int64_t kResultsInBlock =
    1 << 20;  // A row gets a probability for each level of a target.
constexpr std::int64_t kFewBadCells = 10;
constexpr double kLiveSeconds = 0.2;
constexpr std::size_t kMostSpellings = 1 << 16;  // That are remembered, of a column.

bool goes_by_position(const Heading& table, const std::vector<std::string>& columns) {
  return !table.named && table.columns.size() == columns.size() &&
         !find_column(table.columns, columns[0], table.file);
}

std::optional<Live> live_for(const std::filesystem::path& path,
                             const std::vector<std::string>& columns,
                             const std::function<bool()>& keeps_waiting) {
  if (!keeps_waiting) return std::nullopt;
  return Live{.keeps_waiting = keeps_waiting,
              .fits =
                  [columns](const Heading& table) {
                    return goes_by_position(table, columns) ||
                           std::ranges::all_of(columns, [&](const auto& name) {
                             return find_column(table.columns, name, table.file).has_value();
                           });
                  },
              .may_grow = std::filesystem::is_regular_file(path)};
}

std::unique_ptr<Source> open_input(const Input& input, const TextFormat& format,
                                   const std::optional<Live>& live) {
  if (input.batches) return open_batches(input.batches, input.path.string(), format);
  return input.team != nullptr ? open_folder(input.path, format, Ranks(input.team))
                               : open_source(input.path, format, live);
}

}  // namespace

RowReader::RowReader(const Input& input, const std::vector<std::string>& columns,
                     const TextFormat& format, Levels levels, const std::string& weights,
                     const std::function<bool()>& keeps_waiting)
    : keeps_waiting_(keeps_waiting),
      source_(open_input(input, format, live_for(input.path, columns, keeps_waiting))),
      format_(format),
      levels_(std::move(levels)) {
  if (!keeps_waiting && !input.batches &&
      (std::filesystem::is_regular_file(input.path) || std::filesystem::is_directory(input.path)))
    path_ = input.path;
  const auto& table = heading();
  if (goes_by_position(table, columns)) {
    positions_.resize(columns.size());
    std::iota(positions_.begin(), positions_.end(), 0);
  } else {
    positions_ = require_columns(table.columns, columns, table.file);
  }
  if (!weights.empty()) weights_ = require_columns(table.columns, {weights}, table.file)[0];
  levels_.resize(columns.size());
  values_.resize(columns.size());
  is_input_.resize(columns.size());
  source_->known_levels.resize(table.columns.size());
  for (std::size_t j = 0; j < columns.size(); ++j)
    source_->known_levels[positions_[j]] = levels_[j];
  for (const auto& own : levels_) seen_.push_back({.spellings = {table, format_.missing, own}});
}

Notices RowReader::uncounted_notice() const {
  const auto counts = find_counts(heading());
  if (!counts || weights_ || std::ranges::count(positions_, *counts) > 0 ||
      std::ranges::any_of(levels_, &std::vector<std::string>::empty))
    return {};
  return {{"counts_unused",
           fmt::format("Each row counts once. Pass `weights = {}` if that column counts them.",
                       in_quotes(heading().columns[*counts]))}};
}

std::string RowReader::UnseenCount::notice(std::string_view consequence) const {
  return fmt::format("{} cell{} a level that training did not see, such as {}. {}", cells,
                     cells == 1 ? " has" : "s have", first, consequence);
}

Notices RowReader::notices() const {
  auto notices = heading().notices;
  if (const auto count = source_->empty_rows(); count > 0) {
    notices.emplace_back(
        "empty_rows",
        fmt::format("Skipped {} row{} with only separators. Write NA in a cell to keep such a row.",
                    count, count == 1 ? "" : "s"));
  }
  for (const auto& column : values_) {
    const auto notice = std::visit([](const auto& reader) { return reader.notice(); }, column);
    if (!notice.empty())
      notices.emplace_back(
          std::holds_alternative<DateReader>(column) ? "dates_assumed" : "unit_assumed", notice);
  }
  if (!counted_.empty())
    notices.emplace_back(
        "durations_as_counts",
        fmt::format(
            "This model is of format 1, which took a duration as a count of its file's unit, "
            "whatever that was. The result is wrong unless it was fitted on {}. Fit it again, and "
            "any unit will do.",
            counted_));
  if (bad_cells_.cells > 0)
    notices.emplace_back("bad_cells",
                         fmt::format("{} Such a cell is taken as missing.", bad_cells_.first));
  if (unseen_inputs_.cells > 0)
    notices.emplace_back("unseen_inputs",
                         unseen_inputs_.notice("Such an input is taken as missing."));
  if (unseen_cells_.cells > 0 && unseen_ == Unseen::next_index)
    notices.emplace_back("unseen_levels", unseen_cells_.notice("That counts as an anomaly."));
  if (unseen_cells_.cells > 0 && unseen_ == Unseen::missing)
    notices.emplace_back(
        "unseen_inputs",
        fmt::format("{} cells have a level that training did not see. Such a feature is ignored, "
                    "and such a label counts as wrong and is left out of the likelihood.",
                    unseen_cells_.cells));
  return notices;
}

void RowReader::require_finite(const Tensor& results, std::string_view cause) const {
  const auto bad = results.isfinite().logical_not().nonzero();
  if (bad.size(0) == 0) return;
  throw bad_input("{}, {}: {}. Fix or delete the row.", heading().file,
                  place(bad[0][0].item<std::int64_t>()), cause);
}

void RowReader::read_levels(const arrow::RecordBatch& batch, std::size_t column,
                            std::span<double> values, std::span<bool> unseen) {
  if (seen_[column].level_of.size() > levels_[column].size() + kMostSpellings)
    seen_[column] = {.spellings = {heading(), format_.missing, levels_[column]}};
  auto& [spellings, level_of] = seen_[column];
  std::vector<std::int32_t> codes;
  spellings.encode(*to_text(batch.column(static_cast<int>(positions_[column]))), codes);
  for (std::int64_t row = 0; row < std::ssize(codes); ++row) {
    if (codes[row] == std::ssize(level_of)) {
      const auto level =
          find_level(levels_[column], spellings.all()[codes[row]], heading().style_of_levels());
      level_of.push_back(level ? static_cast<double>(*level) : NAN);
    }
    values[row] = codes[row] == Spellings::kMissing ? NAN : level_of[codes[row]];
    unseen[row] = codes[row] != Spellings::kMissing && std::isnan(values[row]);
    if (!unseen[row]) continue;
    if (unseen_ == Unseen::error)
      fail(row,
           fmt::format("{} is a level that training did not see. The model knows {}. Fix the "
                       "cell, or leave it empty.",
                       Cells{.source = source_.get(), .batch = &batch, .column = positions_[column]}
                           .point_at(row),
                       list_names(levels_[column])));
    if (auto& count = is_input_[column] ? unseen_inputs_ : unseen_cells_; count.cells++ == 0)
      count.first = fmt::format("{} in {}", in_quotes(spellings.all()[codes[row]]),
                                in_quotes(heading().columns[positions_[column]]));
    if (unseen_ == Unseen::next_index) values[row] = static_cast<double>(levels_[column].size());
  }
}

void RowReader::fail(std::int64_t row, const std::string& message) {
  if (!keeps_waiting_) throw bad_input("{}", message);
  faults_.emplace(row, message);
}

void RowReader::read_as_dates(std::size_t column, DateReader::Settings settings) {
  settings.format = format_.date_format;
  values_.at(column) = DateReader(std::move(settings));
}

void RowReader::reread(std::size_t position,
                       const std::function<bool(const arrow::StringArray&)>& wants_more) const {
  if (path_.empty()) return;
  const auto source = open_source(path_, format_);
  source->known_levels = source_->known_levels;
  while (const auto batch = source->next()) {
    if (!wants_more(*to_text(batch->column(static_cast<int>(position))))) return;
  }
}

Form RowReader::read_values(const arrow::RecordBatch& batch, std::size_t column,
                            std::span<double> values) {
  const Cells cells{.source = source_.get(), .batch = &batch, .column = positions_[column]};
  const RowFailure failure = std::bind_front(&RowReader::fail, this);
  if (auto* dates = std::get_if<DateReader>(&values_[column])) {
    dates->read(cells, values, format_.missing, failure,
                std::bind_front(&RowReader::reread, this, cells.column));
    return dates->form();
  }
  auto& numbers = std::get<NumberReader>(values_[column]);
  if (!forgives_numbers_) {
    numbers.read(cells, values, format_.missing, failure);
    return numbers.form();
  }
  Faults bad;
  numbers.read(cells, values, format_.missing,
               [&](std::int64_t row, const std::string& message) { bad.emplace(row, message); });
  // A file that begins with no number at all has the column in another form. A stream must go on
  // even so.
  const auto is_lost = [&](std::int64_t row) {
    return bad.contains(row) || std::isnan(values[row]);
  };
  if (!path_.empty() && !any_rows_ && std::ssize(bad) > kFewBadCells &&
      std::ranges::all_of(std::views::iota(0L, std::ssize(values)), is_lost))
    throw bad_input("{}", bad.begin()->second);
  for (const auto& [row, message] : bad) {
    values[row] = NAN;
    if (!faults_.contains(row) && bad_cells_.cells++ == 0) bad_cells_.first = message;
  }
  return numbers.form();
}

RowReader::Block RowReader::Block::slice(std::int64_t first, std::int64_t end) const {
  Block part{.rows = rows.slice(0, first, end),
             .weights = weights.slice(0, first, end),
             .unseen = unseen.slice(0, first, end),
             .cells = cells->Slice(first, end - first),
             .places = [first, all = places](std::int64_t row) { return all(first + row); },
             .forms = forms};
  for (const auto& [row, message] : faults) {
    if (row >= first && row < end) part.faults[row - first] = message;
  }
  return part;
}

/// A stream can stop only between blocks, so they are kept as short as is quickly answered.
std::optional<RowReader::Block> RowReader::next_live() {
  const bool was_slow = due_.has_passed();
  try {
    if (!unanswered_) unanswered_ = read();
  } catch (const Error&) {
    // A stream that was told to stop may end anywhere.
    if (keeps_waiting_()) throw;
  }
  if (!unanswered_ || !keeps_waiting_()) return std::nullopt;
  live_rows_ =
      std::clamp<std::int64_t>(was_slow ? live_rows_ / 2 : 2 * live_rows_, 1, kMostLiveRows);
  due_ = Deadline(kLiveSeconds);
  return take(std::min(live_rows_, most_rows_));
}

std::optional<RowReader::Block> RowReader::take(std::int64_t most) {
  if (!unanswered_ || unanswered_->rows.size(0) <= most)
    return std::exchange(unanswered_, std::nullopt);
  return std::exchange(*unanswered_, unanswered_->slice(most, unanswered_->rows.size(0)))
      .slice(0, most);
}

std::optional<RowReader::Block> RowReader::next() {
  if (!keeps_waiting_ && !unanswered_) {
    unanswered_ = ahead_.valid() ? ahead_.get() : read();
    // A pipe might keep a read waiting for ever.
    if (unanswered_ && !path_.empty() && is_worth_overlapping(unanswered_->rows.numel()))
      ahead_ = in_background([this] { return read(); });
  }
  auto block = keeps_waiting_ ? next_live() : take(most_rows_);
  if (block) places_ = block->places;
  return block;
}

std::shared_ptr<arrow::RecordBatch> RowReader::with_durations_as_counts(
    std::shared_ptr<arrow::RecordBatch> batch) {
  for (const auto position : positions_) {
    const auto place = static_cast<int>(position);
    const auto field = batch->schema()->field(place);
    if (field->type()->id() != arrow::Type::DURATION) continue;
    if (counted_.empty())
      counted_ = fmt::format("{} as {}", in_quotes(field->name()), field->type()->ToString());
    const auto counts = check(batch->column(place)->View(arrow::int64()), heading().file);
    batch = check(batch->SetColumn(place, field->WithType(arrow::int64()), counts), heading().file);
  }
  return batch;
}

std::optional<RowReader::Block> RowReader::read() {
  auto batch = source_->next();
  if (batch && counts_durations_) batch = with_durations_as_counts(batch);
  if (!batch && !any_rows_) throw no_rows(heading());
  if (!batch) return std::nullopt;
  faults_ = source_->faults();

  const auto by_column = at::empty({std::ssize(positions_), batch->num_rows()}, at::kDouble);
  const auto unseen = at::zeros(by_column.sizes(), at::kBool);
  std::vector<Form> forms(positions_.size());
  for (std::size_t j = 0; j < positions_.size(); ++j) {
    const auto values = values_of(by_column[static_cast<std::int64_t>(j)]);
    if (levels_[j].empty()) {
      forms[j] = read_values(*batch, j, values);
    } else {
      read_levels(*batch, j, values, values_of<bool>(unseen[static_cast<std::int64_t>(j)]));
    }
  }

  any_rows_ = true;
  const auto weights = at::ones({batch->num_rows()}, at::kDouble);
  if (weights_)
    read_weights({.source = source_.get(), .batch = batch.get(), .column = *weights_},
                 values_of(weights), std::bind_front(&RowReader::fail, this));
  return Block{.rows = by_column.t().contiguous(),
               .weights = weights,
               .unseen = unseen.t(),
               .cells = batch,
               .faults = faults_,
               .places = source_->places(),
               .forms = std::make_shared<std::vector<Form>>(std::move(forms))};
}

namespace {

TextFormat with_missing_of(const RowModel& model, TextFormat format) {
  std::ranges::copy(Forms::from(model.forms).missing, std::back_inserter(format.missing));
  return format;
}

void read_as_model_does(RowReader& reader, const RowModel& model,
                        const std::vector<std::string>& names) {
  if (model.format_version == 1) reader.read_durations_as_counts();
  if (model.as<Labelling>() != nullptr) reader.read_unseen_levels_as(RowReader::Unseen::missing);
  if (model.scores_unseen_levels) reader.read_unseen_levels_as(RowReader::Unseen::next_index);
  if (model.has_clock()) reader.read_bad_numbers_as_missing();
  const auto forms = Forms::from(model.forms);
  const auto targets = model.names_at(model.targets);
  std::int64_t results = 1;
  for (const auto& levels : model.levels_at(model.targets)) results += std::ssize(levels);
  reader.cut_blocks_at(1 + kResultsInBlock / results);
  for (std::size_t j = 0; j < names.size(); ++j) {
    const bool is_date = std::ranges::count(model.dates, names[j]) > 0;
    if (model.has_clock() && names[j] == model.columns[0]) {
      reader.read_as_dates(j, {.trained = forms.of(names[j]),
                               .usual_step = model.usual_step(),
                               .takes_any_number = !is_date,
                               .needs_weekday = model.needs_weekday()});
    } else if (is_date) {
      reader.read_as_dates(j, {.trained = forms.of(names[j])});
    } else {
      reader.read_as_numbers(j, forms.of(names[j]));
    }
    if (model.as<Forecasting>() != nullptr && std::ranges::count(targets, names[j]) == 0)
      reader.read_as_input(j);
  }
}

RowReader open_columns(const Input& input, const RowModel& model, const Tensor& places,
                       const TextFormat& format, const std::string& weights,
                       const std::function<bool()>& keeps_waiting) {
  const auto names = model.names_at(places);
  RowReader reader(input, names, with_missing_of(model, format), model.levels_at(places), weights,
                   keeps_waiting);
  read_as_model_does(reader, model, names);
  return reader;
}

}  // namespace

RowReader open_rows(const Input& input, const Model& model, const TextFormat& format,
                    const std::string& weights, const std::function<bool()>& keeps_waiting) {
  return open_columns(input, model.stored(), at::arange(std::ssize(model.columns())), format,
                      weights, keeps_waiting);
}

Table read_rows(const Input& input, const Model& model, const Tensor& places,
                const TextFormat& format) {
  auto reader = open_columns(input, model.stored(), places, format, {}, nullptr);
  std::vector<Tensor> blocks;
  while (const auto block = reader.next()) blocks.push_back(block->rows);
  return {.columns = model.stored().names_at(places),
          .rows = at::cat(blocks),
          .notices = reader.notices(),
          .levels = reader.levels()};
}

RowReader open_inputs(const Input& input, const Model& model, const TextFormat& format,
                      const std::function<bool()>& keeps_waiting) {
  return open_columns(input, model.stored(), model.stored().inputs(), format, {}, keeps_waiting);
}

}  // namespace ergon::io
