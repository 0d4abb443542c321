#include "io/stream.hpp"

#include <arrow/buffer.h>
#include <arrow/io/buffered.h>
#include <arrow/io/compressed.h>
#include <arrow/io/transform.h>
#include <arrow/util/compression.h>

#include <fstream>
#include <iostream>

#include "core/files.hpp"
#include "core/limits.hpp"

#include "core/text/names.hpp"

namespace ergon::io {
namespace {

using Input = std::shared_ptr<arrow::io::InputStream>;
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

Input gunzip(const Input& compressed, const std::string& file) {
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

Stream::Stream(const std::filesystem::path& path)
    : file(path == "-" ? "standard input" : path.string()) {
  if (path != "-") require_readable(path);
  const auto buffered =
      check(arrow::io::BufferedInputStream::Create(1 << 16, arrow::default_memory_pool(),
                                                   std::make_shared<SequentialFile>(path)),
            file);
  start = check(buffered->Peek(8), file);
  bytes = start.starts_with("\x1F\x8B") ? gunzip(buffered, file) : buffered;
}

std::string read_text(const std::filesystem::path& path) {
  const Stream stream(path);
  std::string text;
  for (auto size = SIZE_MAX; size != text.size();) {
    size = text.size();
    text += std::string_view(*check(stream.bytes->Read(1 << 20), stream.file));
    if (std::ssize(text) > kLongestText)
      throw bad_input("{} is longer than the limit of {} bytes.", stream.file, kLongestText);
  }
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
}

}  // namespace ergon::io
