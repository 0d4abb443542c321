#include "io/source.hpp"

#include <arrow/buffer.h>
#include <arrow/io/buffered.h>
#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/io/transform.h>
#include <arrow/util/compression.h>
#include <arrow/util/utf8.h>

#include <fstream>
#include <iostream>

#include "core/files.hpp"
#include "core/limits.hpp"
#include "io/checked.hpp"

namespace ergon::io {
namespace {

using Stream = std::shared_ptr<arrow::io::InputStream>;
using Bytes = std::shared_ptr<arrow::Buffer>;

/// Reads any path from start to end. Arrow's own files must be seekable, and a pipe is not.
class SequentialFile final : public arrow::io::InputStream {
 public:
  explicit SequentialFile(const std::filesystem::path& path)
      : stream_(path == "-" ? &std::cin : &file_) {
    if (path != "-") file_.open(path, std::ios::binary);
  }

  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }
  [[nodiscard]] arrow::Result<std::int64_t> Tell() const override { return position_; }

  arrow::Result<std::int64_t> Read(std::int64_t size, void* out) override {
    if (stream_->read(static_cast<char*>(out), size).bad())
      return arrow::Status::IOError("read error");
    position_ += stream_->gcount();
    return stream_->gcount();
  }

  arrow::Result<Bytes> Read(std::int64_t size) override {
    std::string bytes(size, '\0');
    const auto count = Read(size, bytes.data());
    if (!count.ok()) return count.status();
    bytes.resize(*count);
    return arrow::Buffer::FromString(std::move(bytes));
  }

 private:
  std::ifstream file_;
  std::istream* stream_;
  std::int64_t position_ = 0;
};

Stream gunzip(const Stream& compressed, const std::string& file) {
  static const auto codec = check(arrow::util::Codec::Create(arrow::Compression::GZIP), file);
  auto limit = [compressed, file, total = std::int64_t{0}](const Bytes& bytes) mutable {
    total += bytes->size();
    if (total > kSmallExpansionBytes &&
        total > kLargestExpansion * check(compressed->Tell(), file)) {
      throw bad_input(
          "{} expands to more than the limit of {} times its size. If it is sound, "
          "decompress it first.",
          file, kLargestExpansion);
    }
    return arrow::Result<Bytes>(bytes);
  };
  return std::make_shared<arrow::io::TransformInputStream>(
      check(arrow::io::CompressedInputStream::Make(codec.get(), compressed), file), limit);
}

}  // namespace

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
  const std::string file = path == "-" ? "standard input" : path.string();
  if (path != "-") require_readable(path);
  const auto stream =
      check(arrow::io::BufferedInputStream::Create(1 << 16, arrow::default_memory_pool(),
                                                   std::make_shared<SequentialFile>(path)),
            file);
  const auto start = check(stream->Peek(8), file);
  if (start.starts_with("\x1F\x8B")) return open_text(gunzip(stream, file), file, format);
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
