#include "core/text/names.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include <regex>
#include "core/errors.hpp"

namespace ergon {

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  for (;;) {
    text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
    text = text.substr(0, text.find_last_not_of(kSpaces) + 1);
    if (text.starts_with(kNoBreakSpace)) {
      text.remove_prefix(kNoBreakSpace.size());
    } else if (text.ends_with(kNoBreakSpace)) {
      text.remove_suffix(kNoBreakSpace.size());
    } else {
      return text;
    }
  }
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (auto& c : lower) c = is_upper(c) ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::string result;
  std::size_t done = 0;
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, done)) {
    result.append(text, done, at - done) += to;
    done = at + from.size();
  }
  if (done > 0) text = result.append(text, done);
}

bool is_listed(std::string_view list, std::string_view word) {
  return list.find(fmt::format(" {} ", word)) != std::string_view::npos;
}

bool has_word(std::string_view name, std::string_view list) {
  for (std::size_t start = 0, end = 0; start < name.size(); start = std::max(end, start + 1)) {
    for (end = start; end < name.size() && is_letter(name[end]); ++end) {
      if (end > start && is_upper(name[end]) && is_lower(name[end - 1])) break;
    }
    if (end > start && is_listed(list, lower_case(name.substr(start, end - start)))) return true;
  }
  return false;
}

bool is_identifier_name(std::string_view name) {
  static const std::regex identifier(
      R"(^(id|Id|ID|[Ii]ndex|INDEX|row(names?)?|Unnamed: 0|__index_level_\d+__)$|[ _.-](id|Id|ID)$|[a-z](Id|ID)$|#$)");
  // std::regex recurses on the length.
  return std::regex_search(std::string(name.substr(0, 200)), identifier);
}

bool has_email_address(std::string_view text) {
  const auto sign = text.find('@', 1);
  if (sign == std::string_view::npos || text[sign - 1] == ' ') return false;
  const auto domain = text.substr(sign + 1, text.find(' ', sign) - sign - 1);
  const auto dot = domain.rfind('.');
  return dot != std::string_view::npos && dot + 2 < domain.size() && is_letter(domain[dot + 1]);
}

std::string take_name(std::string_view& rest, std::string_view marks) {
  std::string name;
  for (; !rest.empty() && marks.find(rest.front()) == std::string_view::npos;
       rest.remove_prefix(1)) {
    if (rest.front() == '\\' && rest.size() > 1) rest.remove_prefix(1);
    name += rest.front();
  }
  return std::string(trim(name));
}

std::optional<std::size_t> find_column(const std::vector<std::string>& columns,
                                       std::string_view name, std::string_view owner) {
  for (const bool exactly : {true, false}) {
    const auto fits = [&](const std::string& column) {
      return exactly ? column == name : lower_case(trim(column)) == lower_case(trim(name));
    };
    const auto found = std::ranges::find_if(columns, fits);
    if (found == columns.end()) continue;
    if (std::any_of(found + 1, columns.end(), fits)) {
      throw bad_input("{} has two columns called {}. Rename one.", owner, in_quotes(name));
    }
    return found - columns.begin();
  }
  return std::nullopt;
}

std::vector<std::size_t> require_columns(const std::vector<std::string>& columns,
                                         const std::vector<std::string>& names,
                                         std::string_view owner) {
  std::vector<std::size_t> positions;
  std::vector<std::string> absent;
  for (const auto& name : names) {
    const auto position = find_column(columns, name, owner);
    if (position && std::ranges::count(positions, *position) == 0) {
      positions.push_back(*position);
    } else if (position && std::ranges::count(names, name) > 1) {
      throw bad_input("the column {} is named twice. Name it once.", in_quotes(name));
    } else {
      absent.push_back(name);
    }
  }
  if (!absent.empty()) {
    throw bad_input("{} has no column {}. Its columns are {}; the names must match.", owner,
                    list_names(absent), list_names(columns));
  }
  return positions;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  return fmt::format("{:?}{}", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

std::string how_often(std::int64_t count) { return count == 1 ? "once" : counted(count, "time"); }

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string list_names(const std::vector<std::string>& names) {
  constexpr std::size_t kMost = 12;
  std::vector<std::string> shown;
  for (std::size_t i = 0; i < std::min(kMost, names.size()); ++i)
    shown.push_back(in_quotes(names[i]));
  if (names.size() > kMost) shown.push_back(fmt::format("and {} more", names.size() - kMost));
  return fmt::format("{}", fmt::join(shown, ", "));
}

}  // namespace ergon
