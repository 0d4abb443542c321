#include "io/npy.hpp"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include <regex>

#include "core/errors.hpp"
#include "core/limits.hpp"
#include "io/batches.hpp"
#include "io/source.hpp"
#include "io/stream.hpp"

namespace ergon::io {
namespace {

constexpr std::int64_t kLongestHeader = 1024;

std::optional<at::ScalarType> scalar_type(const std::string& code) {
  static const std::map<std::string, at::ScalarType> types{
      {"f2", at::kHalf},         {"f4", at::kFloat},         {"f8", at::kDouble}, {"i1", at::kChar},
      {"i2", at::kShort},        {"i4", at::kInt},           {"i8", at::kLong},   {"u1", at::kByte},
      {"u2", at::kUInt16},       {"u4", at::kUInt32},        {"u8", at::kUInt64}, {"b1", at::kBool},
      {"c8", at::kComplexFloat}, {"c16", at::kComplexDouble}};
  const auto found = types.find(code);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

NpyFile::NpyFile(std::shared_ptr<arrow::io::RandomAccessFile> input, std::string file,
                 bool may_be_complex)
    : input_(std::move(input)), file_(std::move(file)) {
  const auto header = read_header();
  std::smatch type;
  std::smatch sizes;
  const bool simple = std::regex_search(header, type, std::regex(R"('descr': *'([<>|=])(\w+)')"));
  const auto known = simple ? scalar_type(type[2]) : std::nullopt;
  if (!known || (at::isComplexType(*known) && !may_be_complex))
    throw bad_input("{} does not hold plain real numbers. Save it with astype(float).", file_);
  if (!std::regex_search(header, sizes,
                         std::regex(R"('shape': *\(((?:\d{1,15}L?(?:,|(?=\))) *){0,8})\))")))
    throw bad_input("{} has a damaged header. Save it again.", file_);
  type_ = *known;
  big_endian_ = type[1] == ">";
  by_column = std::regex_search(header, std::regex("'fortran_order': *True"));

  const std::regex number(R"(\d+)");
  auto bytes = static_cast<double>(at::elementSize(type_));
  for (std::sregex_iterator size(sizes[1].first, sizes[1].second, number);
       size != std::sregex_iterator(); ++size)
    bytes *= static_cast<double>(shape.emplace_back(std::stoll(size->str())));
  if (static_cast<double>(check(input_->GetSize(), file_) - start_) < bytes)
    throw bad_input("{} is shorter than its shape, ({}), needs. Copy it again.", file_,
                    fmt::join(shape, ", "));
}

/// The magic string, a version, the header's length in 2 bytes (4 from version 2), the header.
std::string NpyFile::read_header() {
  const auto bytes = check(input_->ReadAt(0, 12 + kLongestHeader), file_)->ToString();
  const std::int64_t width = bytes.size() > 6 && bytes[6] == 1 ? 2 : 4;
  std::uint32_t length = 0;
  if (std::ssize(bytes) > 12) std::memcpy(&length, &bytes[8], width);
  if (length == 0) throw bad_input("{} is cut short. Copy it again.", file_);
  start_ = 8 + width + length;
  return bytes.substr(8 + width, length);
}

Tensor NpyFile::read(std::int64_t first_cell, std::int64_t cells) const {
  const auto size = static_cast<std::int64_t>(at::elementSize(type_));
  const auto bytes = at::zeros({cells, size}, at::kByte);
  check(input_->ReadAt(start_ + first_cell * size, bytes.numel(), bytes.mutable_data_ptr()), file_);
  const auto parts = bytes.unflatten(1, {at::isComplexType(type_) ? 2 : 1, -1});
  return (big_endian_ ? parts.flip(2).flatten(1) : bytes).view(type_).flatten();
}

std::string npy_header(at::IntArrayRef shape, at::ScalarType type) {
  using std::string_view_literals::operator""sv;
  return fmt::format("{}{:<117}\n", "\x93NUMPY\x01\x00\x76\x00"sv,
                     fmt::format("{{'descr': '<f{}', 'fortran_order': False, 'shape': ({},), }}",
                                 at::elementSize(type), fmt::join(shape, ", ")));
}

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

  [[nodiscard]] Places places() const override { return rows_after(first_); }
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
