#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/errors.hpp"

namespace ergon {

inline bool is_utf8(const std::string& text) {
  try {
    return std::ranges::all_of(text, [](unsigned char c) { return c < 128; }) ||
           !nlohmann::json(text).dump().empty();
  } catch (const nlohmann::json::type_error&) {
    return false;
  }
}

/// A model file's description can hold nothing else.
inline void require_utf8(std::string_view what, const std::string& text) {
  if (!is_utf8(text)) throw bad_input("{} {:?} is not UTF-8. Save the data as UTF-8.", what, text);
}

}  // namespace ergon
