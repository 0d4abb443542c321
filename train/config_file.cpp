#include "train/config_file.hpp"

// Some of the library's assertions fail on invalid text, which it then refuses as it should. Under
// NDEBUG it would let the compiler assume them.
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "core/errors.hpp"

namespace ergon::cli {
namespace {

constexpr std::int64_t kMostDots =
    2000;  // The library recurses once for each part of a dotted key.

/// As the file has it, since 2020.10 may name a column. The library counts places in characters.
std::string as_written(const toml::node& number, std::string_view text) {
  const auto [line, column] = number.source().begin;
  for (toml::source_index i = 1; i < line; ++i) text.remove_prefix(text.find('\n') + 1);
  const auto continues = [&] {
    return (static_cast<unsigned char>(text.front()) & 0xC0U) == 0x80U;
  };
  for (toml::source_index i = 1; !text.empty() && (i < column || continues());
       text.remove_prefix(1))
    i += continues() ? 0 : 1;
  std::string written(text.substr(0, text.find_first_of(" \t\r\n,]}#")));
  std::erase(written, '_');
  return written;
}

struct Document {
  std::string_view text;
  std::string_view file;
};

std::string spelled(const toml::node& value, const Document& document) {
  if (const auto* text = value.as_string()) return text->get();
  if (const auto* whole = value.as_integer()) return fmt::to_string(whole->get());
  if (value.is_floating_point()) return as_written(value, document.text);
  if (!value.is_value())
    throw bad_input("{}, line {}: an option's list holds only numbers and strings.", document.file,
                    value.source().begin.line);
  std::ostringstream text;
  text << toml::toml_formatter(value);
  return text.str();
}

void collect(const toml::node& node, const std::vector<std::string>& path, const Document& document,
             std::vector<Setting>& settings) {
  if (const auto* table = node.as_table()) {
    for (const auto& [key, child] : *table) {
      auto longer = path;
      longer.emplace_back(key.str());
      collect(child, longer, document, settings);
    }
  } else if (const auto* array = node.as_array()) {
    auto& setting = settings.emplace_back(Setting{.path = path, .values = {}});
    for (const auto& element : *array) setting.values.push_back(spelled(element, document));
  } else {
    settings.push_back({.path = path, .values = {spelled(node, document)}});
  }
}

}  // namespace

std::vector<Setting> parse_toml(std::string_view text, std::string_view file) try {
  if (std::ranges::count(text, '.') > kMostDots)
    throw bad_input("{} has more than the limit of {} dots.", file, kMostDots);
  std::vector<Setting> settings;
  collect(toml::parse(text), {}, {.text = text, .file = file}, settings);
  return settings;
} catch (const toml::parse_error& error) {
  throw bad_input("{}, line {}, is not valid TOML: {}.", file, error.source().begin.line,
                  error.description());
}

}  // namespace ergon::cli
