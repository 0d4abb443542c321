#include "columns/notation/bounds.hpp"

#include <charconv>
#include <cmath>

#include "core/errors.hpp"
#include "core/text/names.hpp"

namespace ergon::notation {
namespace {

std::optional<double> parse_bound(std::string_view text, const std::string& whole) {
  text = trim(text);
  if (text.empty()) return std::nullopt;
  double value = NAN;
  if (std::from_chars(text.begin(), text.end(), value).ptr == text.end() && std::isfinite(value))
    return value;
  throw bad_input("`bounds` takes column=low:high, with a decimal point, but got {}.",
                  in_quotes(whole));
}

}  // namespace

Bounds parse_bounds(const std::string& text) {
  const auto sign = text.rfind('=');
  const auto colon = text.find(':', sign);
  if (colon == std::string::npos)
    throw bad_input("`bounds` takes column=low:high, but got {}.", in_quotes(text));
  const std::string_view view = text;
  return {.column = text.substr(0, sign),
          .low = parse_bound(view.substr(sign + 1, colon - sign - 1), text),
          .high = parse_bound(view.substr(colon + 1), text)};
}

}  // namespace ergon::notation
