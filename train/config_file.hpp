#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ergon::cli {

/// One value or array of a TOML file, spelled as on a command line.
struct Setting {
  std::vector<std::string> path;  ///< Its tables, and then its key.
  std::vector<std::string> values;
};

/// Throws, with the line, unless `text` is valid TOML. `file` stands for it in errors.
std::vector<Setting> parse_toml(std::string_view text, std::string_view file);

}  // namespace ergon::cli
