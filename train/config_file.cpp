#include "train/config_file.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "core/errors.hpp"

namespace ergon::cli {
namespace {

constexpr std::int64_t kMostDots =
    2000;  // The library recurses once for each part of a dotted key.

std::string spelled(const toml::node& value, std::string_view file) {
  if (const auto* text = value.as_string()) return text->get();
  if (const auto* whole = value.as_integer()) return fmt::to_string(whole->get());
  if (const auto* number = value.as_floating_point()) return fmt::to_string(number->get());
  if (!value.is_value())
    throw bad_input("{}, line {}: an option's list holds only numbers and strings.", file,
                    value.source().begin.line);
  std::ostringstream text;
  text << toml::toml_formatter(value);
  return text.str();
}

void collect(const toml::node& node, const std::vector<std::string>& path, std::string_view file,
             std::vector<Setting>& settings) {
  if (const auto* table = node.as_table()) {
    for (const auto& [key, child] : *table) {
      auto longer = path;
      longer.emplace_back(key.str());
      collect(child, longer, file, settings);
    }
  } else if (const auto* array = node.as_array()) {
    auto& setting = settings.emplace_back(Setting{.path = path, .values = {}});
    for (const auto& element : *array) setting.values.push_back(spelled(element, file));
  } else {
    settings.push_back({.path = path, .values = {spelled(node, file)}});
  }
}

}  // namespace

std::vector<Setting> parse_toml(std::string_view text, std::string_view file) try {
  if (std::ranges::count(text, '.') > kMostDots)
    throw bad_input("{} has more than the limit of {} dots.", file, kMostDots);
  std::vector<Setting> settings;
  collect(toml::parse(text), {}, file, settings);
  return settings;
} catch (const toml::parse_error& error) {
  throw bad_input("{}, line {}, is not valid TOML: {}.", file, error.source().begin.line,
                  error.description());
}

}  // namespace ergon::cli
