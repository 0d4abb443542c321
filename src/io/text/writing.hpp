#pragma once

#include <arrow/type_fwd.h>

#include <filesystem>
#include <string>

// A table as CSV or TSV. Arrow's writer quotes every string, and lets a spreadsheet run one as a
// formula.
namespace ergon::io {

std::string header_text(const arrow::RecordBatch& batch, char delimiter);
std::string rows_text(const arrow::RecordBatch& batch, char delimiter);

/// A tab if the extension is `.tsv`, and `usual` otherwise.
char delimiter_for(const std::filesystem::path& path, char usual = ',');

}  // namespace ergon::io
