#pragma once

#include <filesystem>
#include <optional>

namespace ergon {

/// The descriptor that a path such as "-", /dev/stderr or /dev/fd/3 names, through any links.
struct NamedDescriptor {
  int number = 0;
  bool is_own = true;  ///< If not, it is another process's.
};

std::optional<NamedDescriptor> descriptor_of(std::filesystem::path path);

/// Whether an input can be read only once.
inline bool is_pipe(const std::filesystem::path& path) {
  return path == "-" || std::filesystem::is_other(path);
}

}  // namespace ergon
