#include "io/images/arrays.hpp"

#include <arrow/buffer.h>
#include <arrow/io/file.h>

#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/limits.hpp"
#include "core/text/names.hpp"
#include "io/images/pictures.hpp"
#include "io/npy.hpp"
#include "io/parquet_folder.hpp"
#include "io/source.hpp"
#include "io/stream.hpp"

namespace ergon::io {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t kLargestPictureBytes = 1ULL << 31;

bool is_npy(std::string_view start) { return start.starts_with("\x93NUMPY"); }

NpyFile open_array(const fs::path& path, bool may_be_complex) {
  return {check(arrow::io::ReadableFile::Open(path.string()), path.string()), path.string(),
          may_be_complex};
}

std::int64_t count_cells(at::IntArrayRef shape, const std::string& file) {
  double cells = 1;
  for (const auto size : shape) cells *= static_cast<double>(size);
  if (cells == 0 || cells > kMostCellsInMemory)
    throw bad_input("{} declares the shape {}, but it must have from 1 to {} values.", file,
                    c10::str(shape), kMostCellsInMemory);
  return std::llround(cells);
}

Tensor read_npy(const fs::path& path, bool may_be_complex) {
  auto array = open_array(path, may_be_complex);
  const auto values = array.read(0, count_cells(array.shape, path.string()));
  if (!array.by_column) return values.view(array.shape);
  std::ranges::reverse(array.shape);
  return values.view(array.shape)
      .permute(values_of<std::int64_t>(at::arange(std::ssize(array.shape)).flip(0)));
}

Tensor without_markers(Tensor values, const std::vector<double>& missing) {
  if (!missing.empty() && !values.is_floating_point())
    throw bad_input(
        "`missing` needs an array of floats, since whole numbers cannot hold NaN. Convert it.");
  for (const double marker : missing) values = values.masked_fill(values == marker, NAN);
  return values;
}

/// IDX starts with two zeros, 8 for bytes, and the number of axes. Gives that, or 0.
int idx_axes(const Stream& stream) {
  const auto magic = check(stream.bytes->Read(4), stream.file)->ToString();
  return magic.size() == 4 && magic.starts_with(std::string_view("\0\0\x08", 3)) && magic[3] <= 4
             ? magic[3]
             : 0;
}

Tensor read_idx(const Stream& stream, int axes) {
  const auto read = [&](at::IntArrayRef shape) {
    auto bytes = at::empty(shape, at::kByte);
    if (check(stream.bytes->Read(bytes.numel(), bytes.data_ptr()), stream.file) < bytes.numel())
      throw bad_input("{} is cut short. Copy it again.", stream.file);
    return bytes;
  };
  const auto sizes = read({axes, 4}).flip(1).view(at::kUInt32).to(at::kLong).flatten();
  count_cells(values_of<std::int64_t>(sizes), stream.file);
  return read(values_of<std::int64_t>(sizes));
}

}  // namespace

Tensor Array::as_intensities() const {
  const auto type = values.scalar_type();
  if (type != at::kByte && type != at::kUInt16) return values.to(at::kFloat);
  return values.to(at::kFloat) / (type == at::kByte ? 255 : 65535);
}

Tensor Array::as_numbers() const {
  return (is_picture ? as_intensities().squeeze(2) : values).to(at::kDouble);
}

void Array::align(const std::vector<std::string>& names, bool is_square) {
  std::vector<std::int64_t> order;
  for (const auto& name : names) {
    if (const auto place = find_column(columns, name, "the file"))
      order.push_back(static_cast<std::int64_t>(*place));
  }
  if (order.empty() || names.size() != columns.size()) return;
  if (order.size() != names.size())
    throw bad_input(
        "a file's columns are {}, which match only some of {}. Correct its header, or delete it to "
        "match by position.",
        list_names(columns), list_names(names));
  values = values.index_select(1, at::tensor(order));
  if (is_square && values.size(0) == values.size(1))
    values = values.index_select(0, at::tensor(order));
  columns = names;
}

Array read_array(const fs::path& path, const TextFormat& format, bool may_be_complex) {
  const Stream stream(path);
  if (!fs::is_regular_file(path))
    throw bad_input("an image or an array cannot be read from a pipe. Give the file's name.");
  if (is_npy(stream.start))
    return {.values = without_markers(read_npy(path, may_be_complex), format.missing)};
  if (is_picture(stream.start)) {
    const auto pixels = decode_picture(read_file(path, kLargestPictureBytes), stream.file);
    const auto grey = pixels.slice(-1, 0, 1);
    return {.values = pixels.size(-1) == 1 || pixels.equal(grey.expand_as(pixels)) ? grey : pixels,
            .is_picture = true};
  }
  if (const auto axes = idx_axes(stream); axes > 0) return {.values = read_idx(stream, axes)};
  auto heading = open_source(path, format)->heading();
  if (heading.named && heading.first_is_unnamed && heading.columns.size() > 1)
    heading.columns.erase(heading.columns.begin());
  for (const auto& name : heading.index) std::erase(heading.columns, name);
  return {.values = read_table(path, {.columns = heading.columns, .format = format}).rows,
          .columns = heading.named ? heading.columns : std::vector<std::string>()};
}

bool holds_images(const fs::path& path) {
  if (!fs::is_regular_file(path)) return fs::is_directory(path) && parquet_parts(path).empty();
  const Stream stream(path);
  if (is_npy(stream.start)) return open_array(path, /*may_be_complex=*/false).shape.size() > 2;
  return is_picture(stream.start) || idx_axes(stream) > 0;
}

void write_npy(const fs::path& path, const Tensor& values) {
  const auto packed = values.contiguous();
  AtomicFile file(path);
  file.write(npy_header(packed.sizes(), packed.scalar_type()));
  file.write({static_cast<const char*>(packed.const_data_ptr()), packed.nbytes()});
  file.commit();
}

}  // namespace ergon::io
