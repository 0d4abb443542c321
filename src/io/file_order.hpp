#pragma once

#include <filesystem>

#include "core/text/names.hpp"

namespace ergon::io {

/// Sorts part.2 before part.10.
inline std::filesystem::path by_number(const std::string& name) {
  constexpr std::size_t kDigits = 20;
  std::string key;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (is_digit(name[i]) && (i == 0 || !is_digit(name[i - 1]))) {
      const auto end = std::min(name.find_first_not_of("0123456789", i), name.size());
      key.append(kDigits - std::min(kDigits, end - i), '0');
    }
    key += name[i];
  }
  return key;
}

}  // namespace ergon::io
