#pragma once

#include "core/ranks.hpp"
#include "io/table_writer.hpp"

namespace ergon {

/// Rank 0 writes its own rows to `path`, and on `commit` every other rank's, in turn. Those wait in
/// a file that has no name.
std::unique_ptr<io::TableWriter> open_shared_writer(const std::filesystem::path& path,
                                                    const Ranks& ranks);

}  // namespace ergon
