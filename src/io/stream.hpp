#pragma once

#include <arrow/io/interfaces.h>

#include <arrow/result.h>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "core/errors.hpp"

namespace ergon::io {

inline constexpr std::string_view kNameTheEncoding =
    "Pass the file's `encoding`, such as cp1252 or latin1, or save it as UTF-8.";

class Decoder;

/// A file's bytes from start to end, gunzipped if they were gzipped. "-" is standard input.
struct Stream {
  /// With `keeps_waiting` it is live: a read gives what has arrived. While nothing has, that is
  /// asked now and then, and ends the stream by saying no.
  explicit Stream(const std::filesystem::path& path, std::function<bool()> keeps_waiting = nullptr,
                  const std::string& encoding = {});
  /// Of text that is in memory.
  Stream(std::string name, std::shared_ptr<arrow::Buffer> text);

  /// The text of up to so many bytes, as UTF-8 if an encoding was named. Empty at the end.
  [[nodiscard]] std::string read(std::int64_t size) const;
  /// The bytes that are left.
  [[nodiscard]] std::string read_all(std::int64_t limit) const;

  std::string file;   ///< Its name in messages.
  std::string start;  ///< The first few bytes as they are stored.
  std::shared_ptr<arrow::io::InputStream> bytes;
  /// Whether there is something to read within some milliseconds. It is true of a gzipped stream.
  std::function<bool(int)> has_more;

 private:
  std::shared_ptr<Decoder> decoder_;
};

/// All of a small text file, such as a graph or a template.
std::string read_text(const std::filesystem::path& path);

/// Arrow's statuses as Ergon's errors. `file` names what was being read.
inline void check(const arrow::Status& status, std::string_view file) {
  if (status.ok()) return;
  const auto& cause = status.message();
  throw bad_input("cannot read {}: {}. Check that the file is whole.", file,
                  cause.substr(0, cause.find_last_not_of('.') + 1));
}

template <class Value>
Value check(arrow::Result<Value> result, std::string_view file) {
  check(result.status(), file);
  return std::move(result).ValueUnsafe();
}

}  // namespace ergon::io
