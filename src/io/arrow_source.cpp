#include <arrow/array.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/statistics.h>

#include <nlohmann/json.hpp>

#include "core/limits.hpp"
#include "io/batches.hpp"
#include "io/stream.hpp"
#include "io/text/layout.hpp"

namespace ergon::io {
namespace {

constexpr int kBatchRows = 1 << 14;
constexpr int kBatchCells = 1 << 20;

/// The columns of pandas' index, and those of periods, which it stores as plain integers.
std::vector<std::string> pandas_labels(const arrow::Schema& schema) {
  const auto note = [](const auto& metadata, const char* key) {
    return metadata ? metadata->Get(key).ValueOr("") : "";
  };
  std::vector<std::string> names;
  for (const auto& field : schema.fields()) {
    if (note(field->metadata(), "ARROW:extension:name") == "pandas.period")
      names.push_back(field->name());
  }
  const auto notes =
      nlohmann::json::parse(note(schema.metadata(), "pandas"), nullptr, /*allow_exceptions=*/false);
  if (!notes.contains("index_columns")) return names;
  // An index that is a plain range has no column, and is listed as an object.
  for (const auto& level : notes["index_columns"]) {
    if (level.is_string()) names.push_back(level);
  }
  return names;
}

/// The first cells of each column of text, which may be numbers as people write them.
std::vector<Record> text_in(const arrow::RecordBatch* batch) {
  constexpr std::int64_t kSampledRows = 500;
  std::vector<Record> columns;
  for (int j = 0; batch != nullptr && j < batch->num_columns(); ++j) {
    if (!arrow::is_string(batch->column(j)->type_id())) continue;
    const auto text = to_text(batch->column(j)->Slice(0, kSampledRows));
    auto& cells = columns.emplace_back().cells;
    for (std::int64_t row = 0; row < text->length(); ++row) cells.emplace_back(cell_at(*text, row));
  }
  return columns;
}

class BatchSource : public Source {
 public:
  void open(std::shared_ptr<arrow::RecordBatchReader> batches, Heading heading,
            const TextFormat& format) {
    batches_ = std::move(batches);
    ahead_ = check(batches_->Next(), heading.file);
    heading.style = detect_number_style(text_in(ahead_.get()), '\0', format, heading.file);
    heading.columns = batches_->schema()->field_names();
    set_heading(std::move(heading));
  }

  std::shared_ptr<arrow::RecordBatch> next() override {
    auto batch = ahead_ ? std::exchange(ahead_, nullptr) : check(batches_->Next(), heading().file);
    first_ += std::exchange(latest_, batch ? batch->num_rows() : 0);
    return batch;
  }

  [[nodiscard]] Places places() const override { return rows_after(first_); }

 protected:
  void close() { batches_.reset(); }

 private:
  std::shared_ptr<arrow::RecordBatchReader> batches_;
  std::shared_ptr<arrow::RecordBatch> ahead_;  // The first.
  std::int64_t first_ = 0;
  std::int64_t latest_ = 0;
};

std::unique_ptr<parquet::arrow::FileReader> open_reader(
    std::shared_ptr<arrow::io::RandomAccessFile> input, const std::string& file) {
  // Buffered pages, and no read-ahead, keep memory bounded whatever the size of a row group.
  parquet::ReaderProperties pages;
  pages.enable_buffered_stream();
  pages.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties batches(/*use_threads=*/false);
  batches.set_pre_buffer(false);
  batches.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);  // Nanoseconds end in 2262.
  batches.set_arrow_extensions_enabled(true);                       // For UUIDs.

  parquet::arrow::FileReaderBuilder builder;
  check(builder.Open(std::move(input), pages), file);
  const auto columns = std::max(1, builder.raw_reader()->metadata()->num_columns());
  batches.set_batch_size(std::min(kBatchRows, 1 + kBatchCells / columns));
  return check(builder.properties(batches)->Build(), file);
}

class ParquetSource final : public BatchSource {
 public:
  ParquetSource(std::shared_ptr<arrow::io::RandomAccessFile> input, const std::string& file,
                const TextFormat& format)
      : reader_(open_reader(std::move(input), file)) {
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
    std::shared_ptr<arrow::Schema> schema;
    check(reader_->GetSchema(&schema), file);
    notes_ = schema->metadata();
    open(check(reader_->GetRecordBatchReader(), file),
         {.file = file, .columns = {}, .has_schema = true, .index = pandas_labels(*schema)},
         format);
  }

  ~ParquetSource() override { close(); }  // The batches come through `reader_`.

  std::shared_ptr<arrow::RecordBatch> next() override {
    const auto batch = BatchSource::next();
    return batch ? batch->ReplaceSchemaMetadata(notes_) : nullptr;
  }

  [[nodiscard]] std::optional<std::int64_t> declared_rows() const override { return rows_; }

 private:
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::shared_ptr<const arrow::KeyValueMetadata> notes_;
  std::int64_t rows_ = 0;
};

bool is_empty(const parquet::FileMetaData& metadata, const std::string& name) {
  const int column = metadata.schema()->ColumnIndex(name);
  for (int i = 0; column >= 0 && i < metadata.num_row_groups(); ++i) {
    const auto group = metadata.RowGroup(i);
    const auto counts = group->ColumnChunk(column)->statistics();
    if (!counts || !counts->HasNullCount() || counts->null_count() < group->num_rows())
      return false;
  }
  return column >= 0;
}

}  // namespace

std::unique_ptr<Source> open_batches(std::shared_ptr<arrow::RecordBatchReader> batches,
                                     const std::string& name, const TextFormat& format) {
  auto source = std::make_unique<BatchSource>();
  source->open(std::move(batches), {.file = name, .columns = {}, .has_nulls = true}, format);
  return source;
}

ParquetFooter read_footer(const std::filesystem::path& path) {
  const auto file = path.string();
  const auto reader = open_reader(check(arrow::io::ReadableFile::Open(file), file), file);
  const auto metadata = reader->parquet_reader()->metadata();
  std::shared_ptr<arrow::Schema> schema;
  check(reader->GetSchema(&schema), file);
  auto fields = schema->fields();
  for (auto& field : fields) {
    if (is_empty(*metadata, field->name())) field = arrow::field(field->name(), arrow::null());
  }
  return {.schema = arrow::schema(fields, schema->metadata()), .rows = metadata->num_rows()};
}

std::unique_ptr<Source> open_parquet(std::shared_ptr<arrow::io::RandomAccessFile> input,
                                     const std::string& file, const TextFormat& format) {
  return std::make_unique<ParquetSource>(std::move(input), file, format);
}

}  // namespace ergon::io
