#pragma once

#include <arrow/io/interfaces.h>

#include <filesystem>
#include <memory>
#include <string>

namespace ergon::io {

/// A file's bytes from start to end, gunzipped if they were gzipped. "-" is standard input.
struct Stream {
  explicit Stream(const std::filesystem::path& path);

  std::string file;   ///< Its name in messages.
  std::string start;  ///< The first few bytes as they are stored.
  std::shared_ptr<arrow::io::InputStream> bytes;
};

/// All of a small text file, such as a graph or a template.
std::string read_text(const std::filesystem::path& path);

}  // namespace ergon::io
