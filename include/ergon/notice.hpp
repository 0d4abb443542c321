#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ergon {

/// Something that the user should know. It is its text, which may change between releases, and has
/// a code, which does not.
struct Notice : std::string {
  Notice() = default;
  Notice(std::string_view name, std::string_view text) : std::string(text), code(name) {}

  /// The options that it suggests, such as "time". The text has each in backticks.
  [[nodiscard]] std::vector<std::string> remedies() const;

  std::string code;  ///< Such as "rolled_back". Empty in a model of format 1 or 2.
};

using Notices = std::vector<Notice>;

}  // namespace ergon
