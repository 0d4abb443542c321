#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <parquet/arrow/reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include "core/limits.hpp"
#include "io/source.hpp"
#include "io/stream.hpp"

namespace ergon::io {
namespace {

class BatchSource : public Source {
 public:
  void open(std::shared_ptr<arrow::RecordBatchReader> batches, const std::string& name,
            bool has_nulls) {
    batches_ = std::move(batches);
    set_heading(
        {.file = name, .columns = batches_->schema()->field_names(), .has_nulls = has_nulls});
  }

  std::shared_ptr<arrow::RecordBatch> next() override {
    auto batch = check(batches_->Next(), heading().file);
    first_ += std::exchange(latest_, batch ? batch->num_rows() : 0);
    return batch;
  }

  [[nodiscard]] Places places() const override { return rows_after(first_); }

 protected:
  void close() { batches_.reset(); }

 private:
  std::shared_ptr<arrow::RecordBatchReader> batches_;
  std::int64_t first_ = 0;
  std::int64_t latest_ = 0;
};

class ParquetSource final : public BatchSource {
 public:
  ParquetSource(std::shared_ptr<arrow::io::RandomAccessFile> input, const std::string& file) {
    // Buffered pages, and no read-ahead, keep memory bounded whatever the size of a row group.
    parquet::ReaderProperties pages;
    pages.enable_buffered_stream();
    pages.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties batches(/*use_threads=*/false);
    batches.set_pre_buffer(false);
    batches.set_batch_size(16384);

    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(std::move(input), pages), file);
    reader_ = check(builder.properties(batches)->Build(), file);
    const auto metadata = reader_->parquet_reader()->metadata();
    rows_ = metadata->num_rows();
    for (int group = 0; group < metadata->num_row_groups(); ++group) {
      if (metadata->RowGroup(group)->total_byte_size() > kLargestRowGroupBytes) {
        throw bad_input(
            "{}: a row group expands to more than the limit of {} bytes. Write smaller "
            "row groups.",
            file, kLargestRowGroupBytes);
      }
    }
    open(check(reader_->GetRecordBatchReader(), file), file, /*has_nulls=*/false);
  }

  ~ParquetSource() override { close(); }  // The batches come through `reader_`.

  [[nodiscard]] std::optional<std::int64_t> declared_rows() const override { return rows_; }

 private:
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::int64_t rows_ = 0;
};

}  // namespace

std::unique_ptr<Source> open_batches(std::shared_ptr<arrow::RecordBatchReader> batches,
                                     const std::string& name) {
  auto source = std::make_unique<BatchSource>();
  source->open(std::move(batches), name, /*has_nulls=*/true);
  return source;
}

std::unique_ptr<Source> open_parquet(std::shared_ptr<arrow::io::RandomAccessFile> input,
                                     const std::string& file) {
  return std::make_unique<ParquetSource>(std::move(input), file);
}

}  // namespace ergon::io
