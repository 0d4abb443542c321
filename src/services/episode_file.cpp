#include "services/episode_file.hpp"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <fmt/ranges.h>
#include <ranges>
#include "core/descriptors.hpp"
#include "core/errors.hpp"
#include "io/batches.hpp"
#include "io/stream.hpp"
#include "io/text/records.hpp"
#include "io/text/writing.hpp"
#include "services/column_list.hpp"

namespace ergon {
namespace {

using Cells = std::vector<std::string>;

constexpr double kRounding = 1e-6;  // Of a peak, which depends on how rows fell into blocks.

/// The header, and then each row.
std::vector<Cells> read_cells(const std::filesystem::path& path) {
  std::vector<Cells> rows;
  if (io::is_text_format(path)) {
    for (auto& record : io::split_records(io::read_text(path), /*is_all=*/true,
                                          io::delimiter_for(path), 1, SIZE_MAX)) {
      for (auto& cell : record.cells) cell = std::string(io::unguard_formula(cell));
      rows.push_back(std::move(record.cells));
    }
    return rows;
  }
  const auto source = io::open_source(path, {});
  rows.push_back(source->heading().columns);
  while (const auto batch = source->next()) {
    const auto first = rows.size();
    rows.resize(first + batch->num_rows());
    for (const auto& column : batch->columns()) {
      const auto cells = io::to_text(column);
      for (std::int64_t i = 0; i < cells->length(); ++i)
        rows[first + i].emplace_back(cells->GetView(i));
    }
  }
  return rows;
}

}  // namespace

EpisodeRow EpisodeRow::of(const report::Episode& episode, const Model& model) {
  const auto culprits = model.stored().names_at(at::tensor(episode.culprits()));
  return {.start = episode.start,
          .end = episode.end,
          .peak = episode.peak,
          .culprit = culprits.at(0),
          .rows = static_cast<double>(episode.rows),
          .series = episode.series,
          .kind = std::string(episode.kind()),
          .culprits = fmt::to_string(fmt::join(culprits, "; "))};
}

std::shared_ptr<arrow::RecordBatch> episode_batch(std::span<const EpisodeRow> rows,
                                                  const Model& model, const std::string& series) {
  ColumnList columns;
  const auto add = [&]<class Value>(const std::string& name, Value EpisodeRow::* field) {
    std::vector<std::optional<Value>> cells(rows.size());
    std::ranges::transform(rows, cells.begin(), field);
    columns.add(name, cells);
  };
  add("start", &EpisodeRow::start);
  add("end", &EpisodeRow::end);
  add("peak", &EpisodeRow::peak);
  add("culprit", &EpisodeRow::culprit);
  add("rows", &EpisodeRow::rows);
  if (!series.empty()) add(series, &EpisodeRow::series);
  if (model.is_log()) {
    add("kind", &EpisodeRow::kind);
    add("culprits", &EpisodeRow::culprits);
  }
  return columns.batch();
}

EpisodeFile::EpisodeFile(std::filesystem::path path, const Model& model, std::string series,
                         bool is_live)
    : path_(std::move(path)),
      model_(&model),
      series_(std::move(series)),
      is_live_(is_live),
      is_stream_(descriptor_of(path_) || std::filesystem::is_other(path_)) {
  if (is_live && !is_stream_ && size_of_output(path_) > 0) read_earlier();
  // Whoever follows the file by its descriptor then sees the new rows alone.
  if (!rows_.empty() && io::can_append_to(path_) && io::read_text(path_).ends_with('\n')) {
    end_.emplace(path_, /*appends=*/true);
  } else {
    rewrite();
  }
}

void EpisodeFile::read_earlier() {
  const auto names = batch_of({})->schema()->field_names();
  const auto refuse = [&] {
    return bad_input(
        "{} is not a table of episodes with the columns {}, so a live run cannot add to it. Move "
        "it away, or choose another name.",
        path_.string(), list_names(names));
  };
  const auto number = [&](const std::string& cell) {
    if (const auto value = io::parse_number(cell, {})) return *value;
    throw refuse();
  };
  const auto all = read_cells(path_);
  if (!all.empty() && all[0] != names) throw refuse();
  for (const auto& cells : all | std::views::drop(1)) {
    if (cells.size() != names.size()) throw refuse();
    rows_.push_back({.start = cells[0],
                     .end = cells[1],
                     .peak = number(cells[2]),
                     .culprit = cells[3],
                     .rows = number(cells[4]),
                     .series = series_.empty() ? "" : cells[5],
                     .kind = model_->is_log() ? cells[cells.size() - 2] : "",
                     .culprits = model_->is_log() ? cells.back() : "",
                     .is_earlier = true});
  }
}

bool EpisodeFile::is_part_of(const Row& part, const Row& whole) const {
  if (part.series != whole.series) return false;
  if (part.start == whole.start && part.rows == whole.rows)
    return part.peak == whole.peak || std::abs(part.peak - whole.peak) <= kRounding * whole.peak;
  // Without a time, each run numbers its rows from 1.
  return model_->is_log() && part.rows < whole.rows &&
         (part.start == whole.start || part.end == whole.end);
}

void EpisodeFile::rewrite() {
  end_.reset();
  writer_.reset();
  writer_ = io::open_writer(path_, ',', is_live_);
  writer_->write(*batch_of(rows_));
}

void EpisodeFile::write(const std::vector<report::Episode>& episodes) {
  std::vector<Row> added;
  bool has_lost_rows = false;
  for (const auto& episode : episodes) {
    const auto row = Row::of(episode, *model_);
    const auto holder = std::ranges::find_if(
        rows_, [&](const Row& old) { return old.is_earlier && is_part_of(row, old); });
    // Episodes stand in the order in which they ended.
    const bool moves = episode.is_resumed && holder != rows_.end() &&
                       (holder + 1 != rows_.end() || !added.empty());
    if (holder != rows_.end() && !moves) continue;
    has_lost_rows |= std::erase_if(rows_, [&](const Row& old) {
                       return old.is_earlier && is_part_of(old, row);
                     }) > 0;
    added.push_back(row);
  }
  if (is_live_ && !is_stream_) rows_.insert(rows_.end(), added.begin(), added.end());
  if (has_lost_rows) {
    rewrite();
  } else if (end_) {
    end_->write(io::rows_text(*batch_of(added), io::delimiter_for(path_)));
  } else {
    writer_->write(*batch_of(added));
  }
}

void EpisodeFile::commit() {
  if (writer_) writer_->commit();
}

}  // namespace ergon
