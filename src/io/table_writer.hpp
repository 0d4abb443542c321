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
};

/// The extension names the format: `.parquet`, `.npy`, `.tsv`, or else CSV; `.gz` compresses text.
std::unique_ptr<TableWriter> open_writer(const std::filesystem::path& path);

}  // namespace ergon::io
