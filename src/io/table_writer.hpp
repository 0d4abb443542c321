#pragma once

#include <arrow/type_fwd.h>

#include <filesystem>
#include <memory>

namespace ergon::io {

/// Streams batches into a file, which appears whole on `commit` or not at all.
class TableWriter {
 public:
  virtual ~TableWriter() = default;

  /// Every batch must have the first one's columns.
  virtual void write(const arrow::RecordBatch& batch) = 0;
  virtual void commit() = 0;
  /// Lets a file of plain text appear now, and grow with each batch.
  virtual void publish() {}
};

/// Whether the extension names a text format, as any but `.parquet` and `.npy` does.
bool is_text_format(const std::filesystem::path& path);

/// Throws if the extension promises something that is no table.
void require_table_name(const std::filesystem::path& path);

/// Text has tabs if the extension is `.tsv`, and `delimiter` otherwise. `.gz` compresses it.
std::unique_ptr<TableWriter> open_writer(const std::filesystem::path& path, char delimiter = ',');

}  // namespace ergon::io
