#include "services/shared_output.hpp"

#include <arrow/buffer.h>
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <unistd.h>

#include "core/descriptors.hpp"
#include "io/stream.hpp"

namespace ergon {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRows = "a rank's rows";

/// One rank's batches, each a whole Arrow stream, so that it can be sent by itself.
class Spool {
 public:
  explicit Spool(const fs::path& output) {
    const auto folder = descriptor_of(output) || fs::is_other(output)
                            ? fs::temp_directory_path()
                            : fs::absolute(output).parent_path();
    auto name = (folder / ".ergon-XXXXXX").string();
    const int descriptor = ::mkstemp(name.data());
    if (descriptor < 0) throw bad_input("cannot write a temporary file in {}.", folder.string());
    ::unlink(name.c_str());
    reading_ = io::check(arrow::io::ReadableFile::Open(::dup(descriptor)), kRows);
    writing_ = io::check(arrow::io::FileOutputStream::Open(descriptor), kRows);
  }

  void push(const arrow::RecordBatch& batch) {
    const auto writer = io::check(arrow::ipc::MakeStreamWriter(writing_, batch.schema()), kRows);
    if (const auto status = writer->WriteRecordBatch(batch) & writer->Close(); !status.ok())
      throw bad_input("cannot write {}: {}", kRows, status.message());
    ends_.push_back(io::check(writing_->Tell(), kRows));
  }

  [[nodiscard]] std::int64_t size() const { return std::ssize(ends_) - 1; }

  [[nodiscard]] Tensor bytes(std::int64_t i) const {
    auto all = at::empty({ends_[i + 1] - ends_[i]}, at::kByte);
    io::check(reading_->ReadAt(ends_[i], all.numel(), all.mutable_data_ptr()), kRows);
    return all;
  }

 private:
  std::shared_ptr<arrow::io::FileOutputStream> writing_;
  std::shared_ptr<arrow::io::ReadableFile> reading_;
  std::vector<std::int64_t> ends_{0};
};

std::shared_ptr<arrow::RecordBatch> batch_in(const Tensor& bytes) {
  // A writer may keep the batch, so it gets a copy of its own.
  const auto buffer =
      arrow::Buffer::FromString({static_cast<const char*>(bytes.const_data_ptr()), bytes.nbytes()});
  const auto reader = io::check(
      arrow::ipc::RecordBatchStreamReader::Open(std::make_shared<arrow::io::BufferReader>(buffer)),
      kRows);
  return io::check(reader->Next(), kRows);
}

class SharedWriter final : public io::TableWriter {
 public:
  SharedWriter(const fs::path& path, const Ranks& ranks)
      : ranks_(ranks), writer_(ranks.rank() == 0 ? io::open_writer(path) : nullptr), spool_(path) {}

  void write(const arrow::RecordBatch& batch) override {
    writer_ ? writer_->write(batch) : spool_.push(batch);
  }

  void commit() override {
    const auto first = ranks_.own_first(spool_.size());
    const auto count = ranks_.count(spool_.size());
    for (std::int64_t i = 0; i < count; ++i) {
      const bool is_own = i >= first && i < first + spool_.size();
      const auto bytes =
          ranks_.concatenate(is_own ? spool_.bytes(i - first) : at::empty({0}, at::kByte));
      if (writer_) writer_->write(*batch_in(bytes));
    }
    if (writer_) writer_->commit();
  }

 private:
  Ranks ranks_;
  std::unique_ptr<io::TableWriter> writer_;
  Spool spool_;
};

}  // namespace

std::unique_ptr<io::TableWriter> open_shared_writer(const fs::path& path, const Ranks& ranks) {
  // Open MPI 5 moves bytes between a rank's output and its messages.
  if (ranks.size() > 1 && descriptor_of(path))
    throw bad_input("a launcher may garble rows on standard output. Name a file in `output`.");
  return std::make_unique<SharedWriter>(path, ranks);
}

}  // namespace ergon
