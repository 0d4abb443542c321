#include "ergon/notice.hpp"

#include "core/text/names.hpp"

namespace ergon {

std::size_t next_backtick(std::string_view text, std::size_t first) {
  for (bool is_quoted = false; first < text.size(); ++first) {
    if (text[first] == '`' && !is_quoted) return first;
    // A quote within a word, as in a file called 5"disk, opens nothing.
    const bool may_open =
        first == 0 || std::string_view(" (`").find(text[first - 1]) != std::string_view::npos;
    if (text[first] == '"') is_quoted = !is_quoted && may_open;
    if (text[first] == '\\' && is_quoted) ++first;
  }
  return text.size();
}

std::vector<std::string> Notice::remedies() const {
  std::vector<std::string> names;
  for (std::string_view text = *this;;) {
    const auto open = next_backtick(text, 0);
    const auto close = next_backtick(text, open + 1);
    if (close == text.size()) return names;
    const auto inside = text.substr(open + 1, close - open - 1);
    names.emplace_back(inside.substr(0, inside.find(" = ")));
    text.remove_prefix(close + 1);
  }
}

}  // namespace ergon
