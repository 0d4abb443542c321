#pragma once

#include <optional>
#include <string>

namespace ergon::notation {

struct Bounds {
  std::string column;
  std::optional<double> low;
  std::optional<double> high;
};

/// From column=low:high, where either number may be left out.
Bounds parse_bounds(const std::string& text);

}  // namespace ergon::notation
