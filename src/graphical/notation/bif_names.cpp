#include "graphical/notation/bif_names.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>
#include <set>

#include "core/errors.hpp"

namespace ergon::notation {
namespace {

constexpr std::string_view kMark = "// ergon: ";

bool is_plain(char c, bool is_level) {
  const auto byte = static_cast<unsigned char>(c);
  const std::string_view marks = is_level ? "_-.+<>=%&:!?#@~^$'*/" : "_-";
  return byte >= 128 || std::isalnum(byte) != 0 || marks.find(c) != std::string_view::npos;
}

std::string plain_word(std::string name, bool is_level) {
  std::ranges::replace_if(name, [&](char c) { return !is_plain(c, is_level); }, '_');
  if (name.find("//") != std::string::npos || name.find("/*") != std::string::npos)
    std::ranges::replace(name, '/', '_');
  return name.empty() ? "_" : name;
}

std::string percent_encoded(std::string_view name) {
  std::string text;
  for (const char c : name)
    text += is_plain(c, /*is_level=*/false) ? std::string(1, c) : fmt::format("%{:02X}", c);
  return text;
}

std::string percent_decoded(std::string_view text) {
  std::string name;
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = text[i];
    if (byte == '%' && i + 2 < text.size() &&
        std::from_chars(&text[i + 1], &text[i + 2] + 1, byte, 16).ec == std::errc())
      i += 2;
    name += static_cast<char>(byte);
  }
  return name;
}

void each_name(Network& network, const auto& visit) {
  for (auto& node : network) {
    visit(node.name, /*is_level=*/false);
    for (auto& parent : node.parents) visit(parent, /*is_level=*/false);
    for (auto& level : node.levels) visit(level, /*is_level=*/true);
  }
}

}  // namespace

std::string make_names_plain(Network& network) {
  std::set<std::string> taken;
  each_name(network, [&](const std::string& name, bool /*is_level*/) { taken.insert(name); });
  std::map<std::pair<std::string, bool>, std::string> words;
  std::string comments;
  each_name(network, [&](std::string& name, bool is_level) {
    const auto stem = plain_word(name, is_level);
    if (stem == name) return;
    const auto [entry, is_new] = words.try_emplace({name, is_level}, stem);
    auto& word = entry->second;
    for (std::size_t number = 2; is_new && !taken.insert(word).second; ++number)
      word = fmt::format("{}_{}", stem, number);
    if (is_new) comments += fmt::format("{}{} = {}\n", kMark, word, percent_encoded(name));
    name = word;
  });
  return comments;
}

void restore_names(Network& network, std::string_view text) {
  std::map<std::string_view, std::string> names;
  for (auto start = text.find(kMark); start != std::string_view::npos; start = text.find(kMark)) {
    text.remove_prefix(start + kMark.size());
    const auto line = text.substr(0, text.find_first_of("\r\n"));
    if (const auto sign = line.find(" = "); sign != std::string_view::npos)
      names.emplace(line.substr(0, sign), percent_decoded(line.substr(sign + 3)));
    text.remove_prefix(line.size());
  }
  each_name(network, [&](std::string& name, bool /*is_level*/) {
    if (const auto found = names.find(name); found != names.end()) name = found->second;
  });
  std::set<std::string> variables;
  for (const auto& node : network) {
    if (!variables.insert(node.name).second ||
        std::set(node.levels.begin(), node.levels.end()).size() < node.levels.size())
      throw bad_input(
          "the BIF file's comments give two things one name. Delete those that start with "
          "\"ergon:\".");
  }
}

}  // namespace ergon::notation
