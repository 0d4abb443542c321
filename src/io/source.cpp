#include "io/source.hpp"

#include <arrow/buffer.h>
#include <arrow/io/file.h>
#include <arrow/util/utf8.h>

#include "core/limits.hpp"
#include "io/stream.hpp"

namespace ergon::io {

void Source::set_heading(Heading heading) {
  if (std::ssize(heading.columns) > kMostFileColumns) {
    throw bad_input("{} has {} columns, and the limit is {}.", heading.file, heading.columns.size(),
                    kMostFileColumns);
  }
  arrow::util::InitializeUTF8();
  heading.first_is_unnamed =
      heading.named && !heading.columns.empty() && heading.columns[0].empty();
  for (std::size_t j = 0; j < heading.columns.size(); ++j) {
    auto& name = heading.columns[j];
    if (!arrow::util::ValidateUTF8(name)) {
      throw bad_input("{}: the column name {} is not UTF-8. Save the file as UTF-8.", heading.file,
                      in_quotes(name));
    }
    if (name.empty()) name = fmt::format("x{}", j + 1);
  }
  heading_ = std::move(heading);
}

std::unique_ptr<Source> open_source(const std::filesystem::path& path, const TextFormat& format) {
  const auto [file, start, stream] = Stream(path);
  if (start.starts_with("PK\x03\x04")) {
    throw bad_input(
        "{} is a zip archive, such as a workbook, a .npz or a model. Give a table: CSV, "
        "Parquet or .npy.",
        file);
  }
  const bool is_parquet = start.starts_with("PAR1\x15");
  if (!is_parquet && !start.starts_with("\x93NUMPY")) return open_text(stream, file, format);

  if (!std::filesystem::is_regular_file(path)) {
    throw bad_input("{} is {}, which cannot be read from a pipe. Give the file's name.", file,
                    is_parquet ? "Parquet" : ".npy");
  }
  auto input = check(arrow::io::ReadableFile::Open(file), file);
  return is_parquet ? open_parquet(std::move(input), file) : open_npy(std::move(input), file);
}

}  // namespace ergon::io
