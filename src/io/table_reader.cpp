#include "io/table_reader.hpp"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include <numeric>

#include "core/errors.hpp"
#include "core/limits.hpp"
#include "io/batches.hpp"
#include "io/columns.hpp"

namespace ergon {
namespace io {
namespace {

/// What is wrong with a cell of the latest batch. `or_else` is another remedy.
std::string bad_cell(const Source& source, const arrow::RecordBatch& batch, std::size_t column,
                     std::int64_t row, std::string_view or_else) {
  const auto& heading = source.heading();
  const std::string cell(trim(to_text(batch.column(static_cast<int>(column)))->GetView(row)));
  std::string_view fault = "is not a number. Fix the cell";
  if (parse_number(cell, heading.style)) {
    fault = "is infinite. Fix the cell";
  } else if (is_number_in_any_style(cell)) {
    fault = "is not written like the file's other numbers. Fix the cell, or set --decimal";
  }
  return fmt::format("{}, {}, column {}: {} {}{}.", heading.file, source.place(row),
                     in_quotes(heading.columns[column]), in_quotes(cell), fault, or_else);
}

Error no_rows(const Heading& heading) {
  return bad_input("{} has no rows. Add the data.", heading.file);
}

/// A column that is read whole before it is judged.
struct Candidate {
  std::size_t position = 0;
  std::vector<double> values = {};
  std::int64_t numbers = 0;
  std::int64_t words = 0;
  std::string fault = {};

  /// The odd number, such as a code, does not make text numeric; nor does a bad cell make it text.
  [[nodiscard]] bool is_text() const { return words > 1 && 10 * numbers < words; }
};

std::vector<Candidate> choose_candidates(const Heading& heading, const ReadOptions& options) {
  std::vector<std::size_t> positions(heading.columns.size());
  std::iota(positions.begin(), positions.end(), 0);
  if (!options.columns.empty())
    positions = require_columns(heading.columns, options.columns, heading.file);
  for (const auto ignored : require_columns(heading.columns, options.ignore, heading.file)) {
    std::erase(positions, ignored);
  }
  std::vector<Candidate> candidates;
  candidates.reserve(positions.size());
  for (const auto position : positions) candidates.push_back({.position = position});
  return candidates;
}

std::int64_t read_candidates(Source& source, std::vector<Candidate>& candidates,
                             std::span<const double> missing) {
  const auto& heading = source.heading();
  const auto check_size = [&](std::int64_t rows) {
    if (rows <= kMostCellsInMemory / std::max<std::int64_t>(1, std::ssize(candidates))) return;
    throw bad_input(
        "{} has more than the limit of {} cells to hold in memory. Use a sample of its "
        "rows, or fewer --columns.",
        heading.file, kMostCellsInMemory);
  };
  check_size(source.declared_rows().value_or(0));
  std::int64_t rows = 0;
  while (const auto batch = source.next()) {
    check_size(rows + batch->num_rows());
    for (auto& column : candidates) {
      column.values.resize(rows + batch->num_rows());
      const auto counts =
          to_numbers(batch->column(static_cast<int>(column.position)), heading.style,
                     std::span(column.values).subspan(rows), missing);
      column.numbers += counts.numbers;
      column.words += counts.words;
      if (counts.first_bad && column.fault.empty()) {
        column.fault =
            bad_cell(source, *batch, column.position, *counts.first_bad,
                     ", or pass --ignore " + in_quotes(heading.columns[column.position]));
      }
    }
    rows += batch->num_rows();
  }
  if (rows == 0) throw no_rows(heading);
  return rows;
}

/// Returns notices that name what was removed.
std::vector<std::string> remove_unmeasured(const Heading& heading,
                                           std::vector<Candidate>& candidates) {
  std::map<std::string_view, std::vector<std::string>> removed;
  std::erase_if(candidates, [&](const Candidate& column) {
    const auto& name = heading.columns[column.position];
    std::string_view reason;
    if (column.is_text()) {
      reason = "text or dates";
    } else if (column.numbers + column.words == 0) {
      reason = "empty";
    } else if (is_identifier(name, column.position == 0 && heading.first_is_unnamed,
                             column.values)) {
      reason = "identifiers or times (--columns can bring them back)";
    }
    if (!reason.empty()) removed[reason].push_back(name);
    return !reason.empty();
  });
  std::vector<std::string> notices;
  notices.reserve(removed.size());
  for (const auto& [reason, names] : removed) {
    notices.push_back(fmt::format("Left out as {}: {}.", reason, list_names(names)));
  }
  return notices;
}

}  // namespace

RowReader::RowReader(const std::filesystem::path& path, const std::vector<std::string>& columns,
                     const TextFormat& format)
    : source_(open_source(path, format)), missing_(format.missing) {
  const auto& table = heading();
  if (!table.named && table.columns.size() == columns.size() &&
      !find_column(table.columns, columns[0], table.file)) {
    positions_.resize(columns.size());
    std::iota(positions_.begin(), positions_.end(), 0);
  } else {
    positions_ = require_columns(table.columns, columns, table.file);
  }
}

std::vector<std::string> RowReader::notices() const {
  auto notices = heading().notices;
  if (const auto count = source_->empty_rows(); count > 0) {
    notices.push_back(
        fmt::format("Skipped {} row{} with only separators. Write NA in a cell to keep such a row.",
                    count, count == 1 ? "" : "s"));
  }
  return notices;
}

void RowReader::require_finite(const Tensor& results) const {
  const auto bad = results.isfinite().logical_not().nonzero();
  if (bad.size(0) == 0) return;
  throw bad_input("{}, {}: a cell is too large to compute with. Fix or delete the row.",
                  heading().file, place(bad[0][0].item<std::int64_t>()));
}

std::optional<RowReader::Block> RowReader::next() {
  const auto batch = source_->next();
  if (!batch && !any_rows_) throw no_rows(heading());
  if (!batch) return std::nullopt;
  any_rows_ = true;
  const auto rows = batch->num_rows();
  const auto by_column = at::empty({std::ssize(positions_), rows}, at::kDouble);
  auto* values = by_column.mutable_data_ptr<double>();
  for (const auto position : positions_) {
    const auto counts = to_numbers(batch->column(static_cast<int>(position)), heading().style,
                                   {values, values + rows}, missing_);
    if (counts.first_bad)
      throw bad_input("{}", bad_cell(*source_, *batch, position, *counts.first_bad, ""));
    values += rows;
  }
  return Block{.rows = by_column.t().contiguous(), .cells = batch};
}

}  // namespace io

Table read_table(const std::filesystem::path& path, const ReadOptions& options) {
  const auto source = io::open_source(path, options.format);
  const auto& heading = source->heading();
  auto candidates = io::choose_candidates(heading, options);
  const auto rows = io::read_candidates(*source, candidates, options.format.missing);

  Table table{.columns = {}, .rows = {}, .notices = heading.notices};
  if (options.columns.empty()) {
    std::ranges::move(io::remove_unmeasured(heading, candidates),
                      std::back_inserter(table.notices));
  }
  if (candidates.empty()) {
    throw bad_input(
        "{} has no numeric column to model. {} Check the file, or set --delimiter or "
        "--columns.",
        heading.file, fmt::join(table.notices, " "));
  }
  table.rows = at::empty({rows, std::ssize(candidates)}, at::kDouble);
  for (auto& column : candidates) {
    if (!column.fault.empty()) throw bad_input("{}", column.fault);
    table.rows.select(1, std::ssize(table.columns))
        .copy_(at::from_blob(column.values.data(), {rows}, at::kDouble));
    table.columns.push_back(heading.columns[column.position]);
    column.values = std::vector<double>();
  }
  return table;
}

}  // namespace ergon
