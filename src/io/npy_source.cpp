#include "core/errors.hpp"
#include "core/limits.hpp"
#include "io/batches.hpp"
#include "io/npy.hpp"
#include "io/source.hpp"

namespace ergon::io {
namespace {

constexpr std::int64_t kCellsInBatch = 1 << 18;

class NpySource final : public Source {
 public:
  NpySource(std::shared_ptr<arrow::io::RandomAccessFile> input, const std::string& file)
      : array_(std::move(input), file) {
    const auto& shape = array_.shape;
    if (shape.empty() || shape.size() > 2)
      throw bad_input("{} is not a table. Reshape it to (rows, columns).", file);
    rows_ = shape[0];
    columns_ = shape.size() == 2 ? shape[1] : 1;
    if (columns_ < 1 || columns_ > kMostFileColumns)
      throw bad_input("{} has {} columns, and the limits are 1 and {}.", file, columns_,
                      kMostFileColumns);
    set_heading({.file = file, .columns = std::vector<std::string>(columns_), .named = false});
  }

  std::shared_ptr<arrow::RecordBatch> next() override {
    first_ += latest_;
    latest_ = std::min(rows_ - first_, kCellsInBatch / columns_);
    if (latest_ == 0) return nullptr;
    if (!array_.by_column)
      return to_batch(
          heading().columns,
          array_.read(first_ * columns_, latest_ * columns_).to(at::kDouble).view({-1, columns_}));
    std::vector<at::Tensor> parts;
    parts.reserve(columns_);
    for (std::int64_t j = 0; j < columns_; ++j)
      parts.push_back(array_.read(j * rows_ + first_, latest_).to(at::kDouble));
    return to_batch(heading().columns, at::stack(parts, 1));
  }

  [[nodiscard]] std::string place(std::int64_t row) const override {
    return fmt::format("row {}", first_ + row + 1);
  }
  [[nodiscard]] std::optional<std::int64_t> declared_rows() const override { return rows_; }

 private:
  NpyFile array_;
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
  std::int64_t first_ = 0;
  std::int64_t latest_ = 0;
};

}  // namespace

std::unique_ptr<Source> open_npy(std::shared_ptr<arrow::io::RandomAccessFile> input,
                                 const std::string& file) {
  return std::make_unique<NpySource>(std::move(input), file);
}

}  // namespace ergon::io
