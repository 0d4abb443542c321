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

}  // namespace ergon
