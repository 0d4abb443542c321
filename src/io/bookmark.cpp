#include "io/bookmark.hpp"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <c10/util/hash.h>

#include "io/batches.hpp"

namespace ergon::io {
namespace {

constexpr std::int64_t kRecentRows = 1024;
constexpr std::size_t kRecentRuns = 64;
constexpr std::size_t kDigestDigits = 16;

std::string cell_at(const RowReader::Block& block, std::size_t column, std::int64_t row) {
  return std::string(
      trim(to_text(block.cells->column(static_cast<int>(column))->Slice(row, 1))->GetView(0)));
}

}  // namespace

Bookmark::Bookmark(RowReader& reader, const nlohmann::json& saved) : reader_(&reader) {
  if (saved.is_null()) return;
  saved.at("rows").get_to(rows_);
  saved.at("starts").get_to(starts_);
  saved.at("recent").get_to(recent_);
  saved.at("stamp").get_to(stamp_);
  saved.at("latest_time").get_to(latest_time_);
  if (!recent_.empty()) reader.resume_clock(stamp_, recent_.back().time);
}

nlohmann::json Bookmark::save() const {
  return {{"rows", rows_},
          {"starts", starts_},
          {"recent", recent_},
          {"stamp", stamp_},
          {"latest_time", latest_time_}};
}

std::string Bookmark::digest(const RowReader::Block& block, std::int64_t row) const {
  const auto values = values_of(block.rows).subspan(row * block.rows.size(1), block.rows.size(1));
  return c10::sha1(fmt::format("{} {}\n", cell_at(block, reader_->positions()[0], row),
                               fmt::join(values.subspan(1), " ")))
      .str()
      .substr(0, kDigestDigits);
}

void Bookmark::find_start(const RowReader::Block& block) {
  const double time = scalar(block.rows[0][0]);
  const auto first = digest(block, 0);
  Known start{.digest = first, .place = rows_, .time = time};
  for (const auto* list : {&recent_, &starts_}) {
    if (const auto found = std::ranges::find(*list, first, &Known::digest); found != list->end())
      start = *found;
  }
  if (std::isnan(time)) return;
  overlap_ = rows_ - start.place;
  shift_ = start.time - time;
  if (overlap_ > 0) old_place_ = start.place;
  std::erase_if(starts_, [&](const Known& other) { return other.digest == first; });
  starts_.push_back(start);
  if (starts_.size() > kRecentRuns) starts_.pop_front();
}

std::int64_t Bookmark::pass_over(const RowReader::Block& block) {
  std::int64_t row = 0;
  for (const auto times = to_vector(block.rows.select(1, 0)); old_place_ && row < std::ssize(times);
       ++row) {
    // The log may have gained or lost rows since, so counting them is not enough.
    if (times[row] > latest_time_) {
      old_place_.reset();
      break;
    }
    const auto& last = recent_.back();
    const bool is_last = (*old_place_)++ >= last.place && digest(block, row) == last.digest;
    if (is_last) untimed_ = rows_ - 1 - last.place;
    if (is_last) old_place_.reset();
  }
  // Any rows after that one had no time.
  for (; untimed_ > 0 && row < block.rows.size(0); ++row, --untimed_) {
    if (!std::isnan(scalar(block.rows[row][0]))) untimed_ = 0;
    if (untimed_ == 0) break;
  }
  return row;
}

void Bookmark::remember(const RowReader::Block& block) {
  const auto times = to_vector(block.rows.select(1, 0));
  for (std::int64_t row = 0; row < std::ssize(times); ++row, ++rows_) {
    if (std::isnan(times[row])) continue;
    latest_time_ = std::max(latest_time_, times[row]);
    recent_.push_back({.digest = digest(block, row), .place = rows_, .time = times[row]});
    stamp_ = cell_at(block, reader_->positions()[0], row);
    if (std::ssize(recent_) > kRecentRows) recent_.pop_front();
  }
}

RowReader::Block Bookmark::advance(const RowReader::Block& block) {
  if (!std::exchange(has_started_, true)) find_start(block);
  block.rows.select(1, 0) += shift_;
  auto fresh = block.slice(pass_over(block), block.rows.size(0));
  remember(fresh);
  return fresh;
}

}  // namespace ergon::io
