#include "core/text/lines.hpp"

#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "core/limits.hpp"
#include "core/text/names.hpp"

namespace ergon::notation {

Lines Lines::of(std::string text, std::string file) {
  return {[rest = std::move(text)]() mutable { return std::exchange(rest, {}); }, std::move(file)};
}

std::optional<std::string_view> Lines::next() {
  ++number_;
  std::string_view line;
  for (;;) {
    const auto rest = std::string_view(text_).substr(position_);
    line = {rest.begin(),
            std::ranges::find_if(rest, [](char c) { return c == '\n' || c == '\r' || c == '\0'; })};
    if (std::ssize(line) > kLongestRow)
      throw error(fmt::format("the line is longer than the limit of {} bytes", kLongestRow));
    const auto end = rest.substr(line.size(), 3);
    if (end.starts_with('\0'))
      throw error("this is not UTF-8 text: it may be UTF-16, or binary. Save it as UTF-8");
    if (ended_ && rest.empty()) return std::nullopt;
    if (ended_ || end.size() == 3) {
      // Text that is converted to CRLF twice ends its lines with two CRs.
      const bool is_crlf = end.starts_with("\r\n") || end == "\r\r\n";
      position_ +=
          line.size() + (is_crlf ? end.find('\n') + 1 : std::min<std::size_t>(1, end.size()));
      break;
    }
    const auto more = read_();
    ended_ = more.empty();
    text_.erase(0, std::exchange(position_, 0)).append(more);
  }
  // Joined files have a mark in the middle, and Ctrl-Z ends some DOS files.
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  was_one_tab_ = line == "\t";
  return line.substr(0, line.find_last_not_of(" \t\x1A") + 1);
}

Error Lines::error(std::string_view cause) const {
  return bad_input("{}, line {}: {}.", file_, number_, cause);
}

}  // namespace ergon::notation
