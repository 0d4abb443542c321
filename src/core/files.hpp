#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace ergon {

/// Writes beside the target and renames on `commit`, so that the target is replaced whole or not
/// at all. Construction fails if the target cannot be written. Devices, pipes and open descriptors
/// are written to directly, since a rename would replace them. "-" is standard output.
class AtomicFile {
 public:
  /// If it `appends`, it writes to the end of the target itself.
  explicit AtomicFile(const std::filesystem::path& target, bool appends = false);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void overwrite_start(std::string_view bytes);
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path name_;    // As the user gave it.
  std::filesystem::path target_;  // With links resolved.
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

/// Of the regular file that an output's name leads to, even through a descriptor.
std::optional<std::uintmax_t> size_of_output(const std::filesystem::path& path);

bool is_standard_output(const std::filesystem::path& path);

void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Throws now what writing to `path` would throw later.
void require_writable(const std::filesystem::path& path);

/// Throws unless `path` names something that can be read as a file.
void require_readable(const std::filesystem::path& path);

/// Refuses a file of more than `limit` bytes without reading it.
std::string read_file(const std::filesystem::path& path, std::uintmax_t limit);

}  // namespace ergon
