#include "io/stream.hpp"

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/io/memory.h>
#include <arrow/io/transform.h>
#include <arrow/util/compression.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>
#include <span>

#include "core/files.hpp"
#include "core/limits.hpp"

#include "core/text/names.hpp"
#include "io/images/decoder.hpp"

namespace ergon::io {
namespace {

using Input = std::shared_ptr<arrow::io::InputStream>;
using Bytes = std::shared_ptr<arrow::Buffer>;

/// Reads any path from start to end. Arrow's own files must be seekable, and a pipe is not.
class SequentialFile final : public arrow::io::InputStream {
 public:
  SequentialFile(const std::filesystem::path& path, std::function<bool()> keeps_waiting)
      : descriptor_(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)),
        keeps_waiting_(std::move(keeps_waiting)) {}
  SequentialFile(const SequentialFile&) = delete;
  SequentialFile& operator=(const SequentialFile&) = delete;
  ~SequentialFile() override { ::close(descriptor_); }

  /// The first bytes, which are then read again. A live stream's first line is enough.
  arrow::Result<std::string> start() {
    if (descriptor_ < 0) return arrow::Status::IOError("it is not open");
    std::string bytes;
    while (bytes.size() < 8 && !(keeps_waiting_ && bytes.ends_with('\n'))) {
      char byte = 0;
      const auto count = Read(1, &byte);
      if (!count.ok()) return count.status();
      if (*count == 0) break;
      bytes += byte;
    }
    position_ = 0;
    return unread_ = bytes;
  }

  [[nodiscard]] bool has_more(int milliseconds) const {
    pollfd request{.fd = descriptor_, .events = POLLIN, .revents = 0};
    return !unread_.empty() || ::poll(&request, 1, milliseconds) > 0;
  }

  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }
  [[nodiscard]] arrow::Result<std::int64_t> Tell() const override { return position_; }

  arrow::Result<std::int64_t> Read(std::int64_t size, void* out) override {
    const auto bytes = std::span(static_cast<char*>(out), size);
    auto done = unread_.copy(bytes.data(), bytes.size());
    unread_.erase(0, done);
    while (done < bytes.size() && (!keeps_waiting_ || done == 0)) {
      if (!has_more(kWaitMilliseconds)) {
        if (keeps_waiting_ && !keeps_waiting_()) break;
        continue;
      }
      const auto count = ::read(descriptor_, bytes.data() + done, bytes.size() - done);
      if (count < 0 && errno != EINTR && errno != EAGAIN)
        return arrow::Status::IOError("read error");
      if (count == 0) break;
      done += std::max<ssize_t>(count, 0);
    }
    position_ += static_cast<std::int64_t>(done);
    return static_cast<std::int64_t>(done);
  }

  arrow::Result<Bytes> Read(std::int64_t size) override {
    std::string bytes(size, '\0');
    const auto count = Read(size, bytes.data());
    if (!count.ok()) return count.status();
    bytes.resize(*count);
    return arrow::Buffer::FromString(std::move(bytes));
  }

 private:
  static constexpr int kWaitMilliseconds = 200;

  int descriptor_;
  std::function<bool()> keeps_waiting_;
  std::string unread_;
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

Stream::Stream(const std::filesystem::path& path, std::function<bool()> keeps_waiting,
               const std::string& encoding)
    : file(path == "-" ? "standard input" : path.string()) {
  if (path != "-") require_readable(path);
  const auto source = std::make_shared<SequentialFile>(path, std::move(keeps_waiting));
  start = check(source->start(), file);
  const bool is_gzipped = start.starts_with("\x1F\x8B");
  bytes = is_gzipped ? gunzip(source, file) : source;
  has_more = [=](int milliseconds) { return is_gzipped || source->has_more(milliseconds); };
  if (!encoding.empty()) decoder_ = std::make_shared<Decoder>(encoding);
}

Stream::Stream(std::string name, std::shared_ptr<arrow::Buffer> text)
    : file(std::move(name)),
      bytes(std::make_shared<arrow::io::BufferReader>(std::move(text))),
      has_more([](int /*milliseconds*/) { return true; }) {}

std::string Stream::read(std::int64_t size) const {
  for (;;) {
    const auto raw = check(bytes->Read(size), file);
    auto text = decoder_ ? decoder_->decode(std::string_view(*raw)) : raw->ToString();
    if (!text.empty() || raw->size() == 0) return text;
  }
}

std::string Stream::read_all(std::int64_t limit) const {
  std::string all;
  for (auto size = SIZE_MAX; size != all.size();) {
    size = all.size();
    all += std::string_view(*check(bytes->Read(1 << 20), file));
    if (std::ssize(all) > limit)
      throw bad_input("{} is longer than the limit of {} bytes.", file, limit);
  }
  return all;
}

std::string read_text(const std::filesystem::path& path) {
  const auto text = Stream(path).read_all(kLongestText);
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
}

}  // namespace ergon::io
