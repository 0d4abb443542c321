#include "io/bookmark.hpp"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <c10/util/hash.h>

#include "io/batches.hpp"

namespace ergon::io {
namespace {

constexpr std::int64_t kRecentRows = 1024;
constexpr std::size_t kRecentRuns = 64;
constexpr std::size_t kMostWaiting = 50;
constexpr std::size_t kDigestDigits = 16;

double time_at(const RowReader::Block& block, std::int64_t row) {
  return values_of(block.rows)[row * block.rows.size(1)];
}

std::string cell_at(const RowReader::Block& block, std::optional<std::size_t> column,
                    std::int64_t row) {
  if (!column) return {};
  const auto cell = to_text(block.cells->column(static_cast<int>(*column))->Slice(row, 1));
  return std::string(trim(cell->GetView(0)));
}

}  // namespace

Bookmark::Bookmark(RowReader& reader, std::optional<std::size_t> series,
                   const nlohmann::json& saved)
    : reader_(&reader), series_(series) {
  if (saved.is_null()) return;
  saved.at("rows").get_to(rows_);
  saved.at("starts").get_to(starts_);
  saved.at("recent").get_to(recent_);
  saved.at("stamp").get_to(stamp_);
  saved.at("ends").get_to(ends_);
  if (!recent_.empty()) reader.resume_clock(stamp_, recent_.back().time);
}

nlohmann::json Bookmark::save() const {
  return {{"rows", rows_},
          {"starts", starts_},
          {"recent", recent_},
          {"stamp", stamp_},
          {"ends", ends_}};
}

std::string Bookmark::digest(const RowReader::Block& block, std::int64_t row) const {
  const auto values = values_of(block.rows).subspan(row * block.rows.size(1), block.rows.size(1));
  const auto text = fmt::format("{} {} {}\n", cell_at(block, reader_->positions()[0], row),
                                cell_at(block, series_, row), fmt::join(values.subspan(1), " "));
  return c10::sha1(text).str().substr(0, kDigestDigits);
}

void Bookmark::find_start(const RowReader::Block& block) {
  std::int64_t row = 0;
  while (row < block.rows.size(0) && std::isnan(time_at(block, row))) ++row;
  has_started_ = row < block.rows.size(0);
  if (!has_started_) return;

  const auto first = digest(block, row);
  auto place = rows_ + row;
  for (const auto& earlier : waiting_) place += earlier.rows.size(0);
  Known start{.digest = first, .place = place, .time = time_at(block, row)};
  for (const auto* list : {&recent_, &starts_}) {
    if (const auto found = std::ranges::find(*list, first, &Known::digest); found != list->end())
      start = *found;
  }
  overlap_ = place - start.place;
  shift_ = start.time - time_at(block, row);
  for (const auto& [name, end] : ends_) {
    if (end.last.place >= start.place) behind_.insert(name);
  }
  if (!behind_.empty()) untimed_ = rows_ - 1 - recent_.back().place;
  std::erase_if(starts_, [&](const Known& other) { return other.digest == first; });
  starts_.push_back(start);
  if (starts_.size() > kRecentRuns) starts_.pop_front();
}

bool Bookmark::is_old(std::int64_t row) const {
  if (std::isnan(time_at(rest_, row))) return !behind_.empty() || untimed_ > 0;
  if (behind_.empty()) return false;
  // The log may have gained or lost rows since, so counting them would not do.
  const auto series = cell_at(rest_, series_, row);
  return behind_.contains(series) && time_at(rest_, row) <= ends_.at(series).latest_time;
}

void Bookmark::pass_over(std::int64_t row) {
  if (std::isnan(time_at(rest_, row))) {
    untimed_ -= behind_.empty() ? 1 : 0;
  } else if (const auto series = cell_at(rest_, series_, row);
             digest(rest_, row) == ends_.at(series).last.digest) {
    behind_.erase(series);
  }
}

void Bookmark::remember(std::int64_t row) {
  const auto place = rows_++;
  if (std::isnan(time_at(rest_, row))) return;
  const auto series = cell_at(rest_, series_, row);
  recent_.push_back({.digest = digest(rest_, row), .place = place, .time = time_at(rest_, row)});
  if (std::ssize(recent_) > kRecentRows) recent_.pop_front();
  stamp_ = cell_at(rest_, reader_->positions()[0], row);
  behind_.erase(series);
  untimed_ = 0;
  auto& end = ends_[series];
  end = {.last = recent_.back(), .latest_time = std::max(end.latest_time, time_at(rest_, row))};
}

void Bookmark::read_ahead() {
  while (const auto block = reader_->next()) {
    if (!has_started_) find_start(*block);
    waiting_.push_back(*block);
    if (has_started_ || recent_.empty() || waiting_.size() == kMostWaiting) break;
  }
}

std::optional<RowReader::Block> Bookmark::next() {
  if (!rest_.rows.defined() || rest_.rows.size(0) == 0) {
    if (waiting_.empty()) read_ahead();
    if (waiting_.empty()) return std::nullopt;
    rest_ = std::move(waiting_.front());
    waiting_.pop_front();
    rest_.rows.select(1, 0) += shift_;
  }
  const auto size = rest_.rows.size(0);
  std::int64_t first = 0;
  while (first < size && is_old(first)) pass_over(first++);
  auto past = first;
  while (past < size && !is_old(past)) remember(past++);
  return std::exchange(rest_, rest_.slice(past, size)).slice(first, past);
}

}  // namespace ergon::io
