#include "io/table_writer.hpp"

#include <arrow/array.h>
#include <arrow/io/compressed.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/compression.h>
#include <parquet/arrow/writer.h>

#include <cmath>

#include "core/descriptors.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "ergon/io.hpp"
#include "io/background.hpp"
#include "io/batches.hpp"
#include "io/images/images.hpp"
#include "io/npy.hpp"
#include "io/text/writing.hpp"

namespace ergon {
namespace io {
namespace {

void check_written(const arrow::Status& status) {
  if (!status.ok()) throw bad_input("{}", status.message());
}

template <class Value>
Value check_written(arrow::Result<Value> result) {
  check_written(result.status());
  return std::move(result).ValueUnsafe();
}

/// An atomic file for Arrow, whose destructors write and so must not meet an exception.
class FileStream final : public arrow::io::OutputStream {
 public:
  explicit FileStream(const std::filesystem::path& path) : file_(path) {}

  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }
  [[nodiscard]] arrow::Result<std::int64_t> Tell() const override { return position_; }

  using arrow::io::OutputStream::Write;
  arrow::Status Write(const void* data, std::int64_t size) override {
    try {
      file_.write({static_cast<const char*>(data), static_cast<std::size_t>(size)});
    } catch (const Error& error) {
      return arrow::Status::IOError(error.what());
    }
    position_ += size;
    return arrow::Status::OK();
  }

  void commit() { file_.commit(); }

 private:
  AtomicFile file_;
  std::int64_t position_ = 0;
};

class TextWriter final : public TableWriter {
 public:
  TextWriter(const std::filesystem::path& path, char delimiter, bool compressed)
      : file_(std::make_shared<FileStream>(path)), stream_(file_), delimiter_(delimiter) {
    if (!compressed) return;
    static const auto codec = check_written(arrow::util::Codec::Create(arrow::Compression::GZIP));
    stream_ = check_written(arrow::io::CompressedOutputStream::Make(codec.get(), file_));
  }

  void write(const arrow::RecordBatch& batch) override {
    if (!std::exchange(has_header_, true))
      check_written(stream_->Write(header_text(batch, delimiter_)));
    check_written(stream_->Write(rows_text(batch, delimiter_)));
  }

  void commit() override {
    check_written(stream_->Close());
    file_->commit();
  }

  void publish() override {
    check_written(stream_->Flush());
    file_->commit();
  }

 private:
  std::shared_ptr<FileStream> file_;
  std::shared_ptr<arrow::io::OutputStream> stream_;
  char delimiter_;
  bool has_header_ = false;
};

class ParquetWriter final : public TableWriter {
 public:
  explicit ParquetWriter(const std::filesystem::path& path)
      : file_(std::make_shared<FileStream>(path)) {}

  void write(const arrow::RecordBatch& batch) override {
    if (!writer_) {
      parquet::WriterProperties::Builder properties;
      // A row group waits in memory until it is whole.
      properties.compression(arrow::Compression::SNAPPY)
          ->max_row_group_length((1 << 23) / std::max(64, batch.num_columns()));
      // Measurements seldom repeat, and looking for repeats would be most of the time.
      for (const auto& field : batch.schema()->fields()) {
        if (field->type()->id() == arrow::Type::DOUBLE)
          properties.disable_dictionary(field->name());
      }
      writer_ = check_written(parquet::arrow::FileWriter::Open(
          *batch.schema(), arrow::default_memory_pool(), file_, properties.build(),
          parquet::ArrowWriterProperties::Builder().store_schema()->build()));
    }
    check_written(writer_->WriteRecordBatch(batch));
  }

  void commit() override {
    check_written(writer_->Close());
    file_->commit();
  }

 private:
  std::shared_ptr<FileStream> file_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
};

class NpyWriter final : public TableWriter {
 public:
  explicit NpyWriter(const std::filesystem::path& path) : file_(path) {
    if (descriptor_of(path) || std::filesystem::is_fifo(path))
      throw bad_input(
          "{} is a stream, and a .npy table needs its header rewritten at the end. Write a file, "
          "CSV or Parquet.",
          path.string());
    file_.write(header());
  }

  void write(const arrow::RecordBatch& batch) override {
    columns_ = batch.num_columns();
    const auto by_column = at::empty({columns_, batch.num_rows()}, at::kDouble);
    for (int j = 0; j < columns_; ++j) {
      auto* values = by_column[j].mutable_data_ptr<double>();
      if (to_numbers(batch.column(j), {}, {values, values + batch.num_rows()}).first_bad) {
        throw bad_input(
            "the column {} is not numeric, and .npy holds numbers only. Write CSV or "
            "Parquet.",
            in_quotes(batch.column_name(j)));
      }
    }
    const auto rows = by_column.t().contiguous();
    file_.write({static_cast<const char*>(rows.const_data_ptr()), rows.nbytes()});
    rows_ += batch.num_rows();
  }

  void commit() override {
    file_.overwrite_start(header());
    file_.commit();
  }

  void publish() override { commit(); }

 private:
  [[nodiscard]] std::string header() const { return npy_header({rows_, columns_}, at::kDouble); }

  AtomicFile file_;
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
};

/// Writes a large batch while its caller works on the next. An error comes with the call after.
class OverlappedWriter final : public TableWriter {
 public:
  explicit OverlappedWriter(std::unique_ptr<TableWriter> writer) : writer_(std::move(writer)) {}

  void write(const arrow::RecordBatch& batch) override {
    finish();
    if (!is_worth_overlapping(batch.num_rows() * batch.num_columns())) {
      writer_->write(batch);
      return;
    }
    writing_ = in_background([this, own = batch.Slice(0)] { writer_->write(*own); });
  }

  void commit() override {
    finish();
    writer_->commit();
  }

 private:
  void finish() {
    if (writing_.valid()) writing_.get();
  }

  std::unique_ptr<TableWriter> writer_;
  std::future<void> writing_;
};

class LiveWriter final : public TableWriter {
 public:
  explicit LiveWriter(std::unique_ptr<TableWriter> writer) : writer_(std::move(writer)) {}
  LiveWriter(const LiveWriter&) = delete;
  LiveWriter& operator=(const LiveWriter&) = delete;

  ~LiveWriter() override {
    try {
      commit();
    } catch (...) {  // NOLINT(bugprone-empty-catch): the error that led here is the one to tell.
    }
  }

  void write(const arrow::RecordBatch& batch) override {
    writer_->write(batch);
    writer_->publish();
    is_open_ = true;
  }

  void commit() override {
    if (std::exchange(is_open_, false)) writer_->commit();
  }

 private:
  std::unique_ptr<TableWriter> writer_;
  bool is_open_ = false;
};

std::unique_ptr<TableWriter> open_format(const std::filesystem::path& path, char delimiter) {
  const auto name = lower_case(path.filename().string());
  if (name.ends_with(".parquet")) return std::make_unique<ParquetWriter>(path);
  if (name.ends_with(".npy")) return std::make_unique<NpyWriter>(path);
  return std::make_unique<TextWriter>(path, delimiter_for(path, delimiter), name.ends_with(".gz"));
}

}  // namespace

bool is_text_format(const std::filesystem::path& path) {
  const auto name = lower_case(path.filename().string());
  return !name.ends_with(".parquet") && !name.ends_with(".npy");
}

bool can_append_to(const std::filesystem::path& path) {
  return is_text_format(path) && !lower_case(path.filename().string()).ends_with(".gz");
}

void require_table_name(const std::filesystem::path& path) {
  const auto name = lower_case(path.filename().string());
  for (const auto* other : {".xlsx", ".xls", ".ods", ".json", ".npz", ".zip", ".pt"}) {
    if (name.ends_with(other))
      throw bad_input("cannot write a table as {}. End its name with .csv, .tsv, .parquet or .npy.",
                      other);
  }
  if (is_picture_name(path))
    throw bad_input(
        "{} is a picture's name, but the output is a table. End it in .csv, .parquet or .npy.",
        path.string());
}

std::unique_ptr<TableWriter> open_writer(const std::filesystem::path& path, char delimiter,
                                         bool is_live) {
  require_table_name(path);
  if (is_live) return std::make_unique<LiveWriter>(open_format(path, delimiter));
  return std::make_unique<OverlappedWriter>(open_format(path, delimiter));
}

}  // namespace io

void write_table(const std::filesystem::path& path, const std::vector<std::string>& columns,
                 const at::Tensor& rows, const Levels& levels) {
  if (rows.dim() != 2 || rows.size(1) != std::ssize(columns) || columns.empty()) {
    throw bad_input("write_table: {} names do not fit rows of shape {}.", columns.size(),
                    c10::str(rows.sizes()));
  }
  const auto writer = io::open_writer(path);
  for (const auto& block : rows.split(1 << 14))
    writer->write(*io::to_batch(columns, block, levels));
  writer->commit();
}

}  // namespace ergon
