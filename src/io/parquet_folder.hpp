#pragma once

#include "core/ranks.hpp"
#include "io/source.hpp"

// A folder of Parquet files, as Spark, Dask and Hive write one table.
namespace ergon::io {

/// In the order of their rows. Empty for a file, and for a folder with more pictures than these.
std::vector<std::filesystem::path> parquet_parts(const std::filesystem::path& folder);

/// Whether `file`, once written, would be Parquet inside `folder`.
bool would_join(const std::filesystem::path& file, const std::filesystem::path& folder);

/// A folder's name such as `year=2024` is a column. Each of the `ranks` gets a run of the files.
std::unique_ptr<Source> open_folder(const std::filesystem::path& folder, const TextFormat& format,
                                    const Ranks& ranks = {});

}  // namespace ergon::io
