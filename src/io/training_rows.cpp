#include "io/training_rows.hpp"

#include <arrow/array.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>

#include <random>

#include "core/descriptors.hpp"
#include "io/stream.hpp"

namespace ergon::io {
namespace {

/// Keeps `kept` of another source's first `total` rows, in order and each as likely, and all later
/// ones.
class Sample final : public Source {
 public:
  Sample(std::unique_ptr<Source> whole, std::int64_t total, std::int64_t kept)
      : whole_(std::move(whole)), left_(total), wanted_(kept), engine_(total) {
    if (kept < total)
      notices_.emplace_back(
          "rows_sampled",
          fmt::format("Training takes {} of the {} rows, at random. `rows` changes that.", kept,
                      total));
    follow_heading();
  }

  std::shared_ptr<arrow::RecordBatch> next() override {
    for (chosen_.clear();;) {
      const auto batch = whole_->next();
      follow_heading();
      if (!batch) return nullptr;
      for (std::int64_t row = 0; row < batch->num_rows(); ++row, --left_) {
        if (left_ > 0 && std::cmp_greater_equal(engine_() % left_, wanted_)) continue;
        chosen_.push_back(row);
        --wanted_;
      }
      if (chosen_.empty()) continue;
      const arrow::Int64Array places(std::ssize(chosen_), arrow::Buffer::Wrap(chosen_));
      return check(arrow::compute::Take(batch, places), heading().file).record_batch();
    }
  }

  [[nodiscard]] Places places() const override {
    return
        [own = whole_->places(), chosen = chosen_](std::int64_t row) { return own(chosen[row]); };
  }

 private:
  /// It names the file that is being read.
  void follow_heading() {
    auto own = whole_->heading();
    own.is_sample = !notices_.empty();
    own.notices.insert(own.notices.end(), notices_.begin(), notices_.end());
    set_heading(std::move(own));
  }

  Notices notices_;
  std::unique_ptr<Source> whole_;
  std::int64_t left_;
  std::int64_t wanted_;
  std::mt19937_64 engine_;  // Seeded by the table alone, since ranks and a resumed run must agree.
  std::vector<std::int64_t> chosen_;
};

}  // namespace

std::int64_t count_rows(const std::filesystem::path& path, const TextFormat& format) {
  const auto source = open_source(path, format);
  if (const auto declared = source->declared_rows()) return *declared;
  std::int64_t rows = 0;
  while (const auto batch = source->next()) rows += batch->num_rows();
  return rows;
}

Table TrainingRows::read(const ReadOptions& options) const {
  auto all = files;
  if (!validation.empty()) all.push_back(validation);
  if (as_format_2 || !options.time.empty() || std::ranges::any_of(files, is_pipe)) {
    if (most_rows)
      throw bad_input(
          "`rows` samples a table in a file, and not a log, a pipe or a run that an earlier "
          "release began.");
    return read_whole(open_sources(all, options.format), options, as_format_2);
  }
  try {
    return read_whole(
        open_sources(all, options.format), options, /*as_format_2=*/false,
        [&](std::int64_t columns, std::int64_t levels) {
          return most_rows.value_or(std::min(
              kMostRows, kMostBytes / (kBytesForColumn * columns + kBytesForLevel * levels)));
        });
  } catch (const TooLong& limit) {
    std::int64_t total = 0;
    for (const auto& file : files) total += count_rows(file, options.format);
    return read_whole(std::make_unique<Sample>(open_sources(all, options.format), total,
                                               std::min(total, limit.most_rows)),
                      options);
  }
}

}  // namespace ergon::io
