#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include <map>
#include <regex>

#include "core/limits.hpp"
#include "io/batches.hpp"
#include "io/checked.hpp"
#include "io/source.hpp"

// Libraries for .npy load a whole array of one type that is known beforehand. This streams any.
namespace ergon::io {
namespace {

constexpr std::int64_t kLongestHeader = 1024;
constexpr std::int64_t kCellsInBatch = 1 << 18;

std::optional<at::ScalarType> scalar_type(const std::string& code) {
  static const std::map<std::string, at::ScalarType> types{
      {"f2", at::kHalf},   {"f4", at::kFloat},  {"f8", at::kDouble}, {"i1", at::kChar},
      {"i2", at::kShort},  {"i4", at::kInt},    {"i8", at::kLong},   {"u1", at::kByte},
      {"u2", at::kUInt16}, {"u4", at::kUInt32}, {"u8", at::kUInt64}, {"b1", at::kByte}};
  const auto found = types.find(code);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

class NpySource final : public Source {
 public:
  NpySource(std::shared_ptr<arrow::io::RandomAccessFile> input, const std::string& file)
      : input_(std::move(input)) {
    const auto header = read_header(file);
    std::smatch type;
    std::smatch shape;
    const bool simple = std::regex_search(header, type, std::regex(R"('descr': *'([<>|=])(\w+)')"));
    const auto known = simple ? scalar_type(type[2]) : std::nullopt;
    if (!known) {
      throw bad_input("{} does not hold plain real numbers. Save it with astype(float).", file);
    }
    if (!std::regex_search(header, shape,
                           std::regex(R"('shape': *\((\d{1,15})L?,(?: *(\d{1,15})L?,?)? *\))"))) {
      throw bad_input("{} is not a table. Reshape it to (rows, columns).", file);
    }
    type_ = *known;
    big_endian_ = type[1] == ">";
    by_column_ = std::regex_search(header, std::regex("'fortran_order': *True"));
    rows_ = std::stoll(shape[1]);
    columns_ = shape[2].matched ? std::stoll(shape[2]) : 1;
    if (columns_ < 1 || columns_ > kMostFileColumns) {
      throw bad_input("{} has {} columns, and the limits are 1 and {}.", file, columns_,
                      kMostFileColumns);
    }
    if ((check(input_->GetSize(), file) - start_) / (columns_ * cell_size()) < rows_) {
      throw bad_input("{} is shorter than its {} rows need. Copy it again.", file, rows_);
    }
    set_heading({.file = file, .columns = std::vector<std::string>(columns_), .named = false});
  }

  std::shared_ptr<arrow::RecordBatch> next() override {
    first_ += latest_;
    latest_ = std::min(rows_ - first_, kCellsInBatch / columns_);
    if (latest_ == 0) return nullptr;
    if (!by_column_) {
      return to_batch(heading().columns,
                      read(first_ * columns_, latest_ * columns_).view({-1, columns_}));
    }
    std::vector<at::Tensor> parts;
    parts.reserve(columns_);
    for (std::int64_t j = 0; j < columns_; ++j) parts.push_back(read(j * rows_ + first_, latest_));
    return to_batch(heading().columns, at::stack(parts, 1));
  }

  [[nodiscard]] std::string place(std::int64_t row) const override {
    return fmt::format("row {}", first_ + row + 1);
  }

  [[nodiscard]] std::optional<std::int64_t> declared_rows() const override { return rows_; }

 private:
  /// The magic string, a version, the header's length in 2 bytes (4 from version 2), the header.
  std::string read_header(const std::string& file) {
    const auto bytes = check(input_->ReadAt(0, 12 + kLongestHeader), file)->ToString();
    const std::int64_t width = bytes.size() > 6 && bytes[6] == 1 ? 2 : 4;
    std::uint32_t length = 0;
    if (std::ssize(bytes) > 12) std::memcpy(&length, &bytes[8], width);
    if (length == 0) throw bad_input("{} is cut short. Copy it again.", file);
    start_ = 8 + width + length;
    return bytes.substr(8 + width, length);
  }

  [[nodiscard]] std::int64_t cell_size() const {
    return static_cast<std::int64_t>(at::elementSize(type_));
  }

  [[nodiscard]] at::Tensor read(std::int64_t first_cell, std::int64_t cells) const {
    const auto bytes = at::zeros({cells, cell_size()}, at::kByte);
    check(
        input_->ReadAt(start_ + first_cell * cell_size(), bytes.numel(), bytes.mutable_data_ptr()),
        heading().file);
    return (big_endian_ ? bytes.flip(1) : bytes).view(type_).to(at::kDouble).flatten();
  }

  std::shared_ptr<arrow::io::RandomAccessFile> input_;
  at::ScalarType type_ = at::kDouble;
  bool big_endian_ = false;
  bool by_column_ = false;
  std::int64_t start_ = 0;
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
