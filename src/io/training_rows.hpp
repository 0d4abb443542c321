#pragma once

#include "io/source.hpp"

namespace ergon::io {

/// Reads tables to train on, in memory that does not depend on their length.
struct TrainingRows {
  static constexpr std::int64_t kMostRows = 1'000'000;
  static constexpr std::int64_t kMostBytes = 1LL << 31;
  // That training holds for each row, in all of its copies.
  static constexpr std::int64_t kBytesForColumn = 32;
  static constexpr std::int64_t kBytesForLevel = 8;

  /// Of a longer table it takes `most_rows` at random, and the same ones at each reading. It takes
  /// all of a log, and of a pipe.
  [[nodiscard]] Table read(const ReadOptions& options) const;

  std::vector<std::filesystem::path> files;
  std::filesystem::path validation = {};       ///< Its rows come last, so that all are read alike.
  std::optional<std::int64_t> most_rows = {};  ///< By default, as many as both limits allow.
  bool as_format_2 = false;                    ///< As for `read_whole`. That format took every row.
};

std::int64_t count_rows(const std::filesystem::path& path, const TextFormat& format);

}  // namespace ergon::io
