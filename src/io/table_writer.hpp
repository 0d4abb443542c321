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
  /// Lets the file appear as it is so far. Parquet cannot be read before its end, and waits.
  virtual void publish() {}
};

/// Whether the extension names a text format, as any but `.parquet` and `.npy` does.
bool is_text_format(const std::filesystem::path& path);

/// Whether it is plain text.
bool can_append_to(const std::filesystem::path& path);

/// Throws if the extension promises something that is no table.
void require_table_name(const std::filesystem::path& path);

/// Text has tabs if the extension is `.tsv`, and `delimiter` otherwise. `.gz` compresses it.
/// The rows of a live stream cannot be read again, so its file grows with each batch, and is kept
/// whatever goes wrong.
std::unique_ptr<TableWriter> open_writer(const std::filesystem::path& path, char delimiter = ',',
                                         bool is_live = false);

}  // namespace ergon::io
