#include "graphical/notation/bif_tokens.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iomanip>
#include <sstream>

#include "core/errors.hpp"
#include "core/text/names.hpp"

namespace ergon::notation {
namespace {

constexpr std::string_view kBreaks = " \t\r\n,{}()[];|\"";
constexpr std::string_view kSpaces = kBreaks.substr(0, 5);

}  // namespace

BifTokens::BifTokens(std::string_view text, std::string_view file) : rest_(text), file_(file) {
  advance(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

/// Also passes over the spaces and comments that follow.
void BifTokens::advance(std::size_t size) {
  last_line_ = line_;
  for (;;) {
    size = std::min(rest_.find_first_not_of(kSpaces, size), rest_.size());
    line_ += std::ranges::count(rest_.substr(0, size), '\n');
    rest_.remove_prefix(size);
    if (rest_.starts_with("//")) {
      size = rest_.find_first_of("\r\n");
    } else if (rest_.starts_with("/*")) {
      size = std::min(rest_.find("*/", 2), rest_.size()) + 2;
    } else {
      return;
    }
  }
}

std::string_view BifTokens::peek() const {
  if (!rest_.starts_with('"'))
    return rest_.substr(0, std::max<std::size_t>(1, rest_.find_first_of(kBreaks)));
  for (std::size_t i = 1; i < rest_.size(); i += rest_[i] == '\\' ? 2 : 1) {
    if (rest_[i] == '"') return rest_.substr(0, i + 1);
  }
  throw bad_input("{}, line {}: a quote is never closed.", file_, line_);
}

bool BifTokens::skip(std::string_view token) {
  const bool found = lower_case(peek()) == token;
  if (found) advance(token.size());
  return found;
}

void BifTokens::expect(std::string_view token) {
  if (!skip(token)) throw expected(in_quotes(token));
}

std::string BifTokens::word() {
  std::string text(peek());
  if (text.empty() || (text.size() == 1 && kBreaks.find(text[0]) != std::string_view::npos))
    throw expected("a name");
  advance(text.size());
  if (text.starts_with('"')) std::istringstream(text) >> std::quoted(text);
  return text;
}

std::string_view BifTokens::phrase(std::string_view ends) const {
  constexpr std::size_t kLongest = 1000;
  auto text = rest_.substr(0, kLongest);
  text = trim(text.substr(0, text.find_first_of(std::string(ends) + "\r\n")));
  const auto has = [&](std::string_view mark) { return text.find(mark) != std::string_view::npos; };
  return has("\"") || has("//") || has("/*") || text.data() != rest_.data() ? std::string_view()
                                                                            : text;
}

std::string BifTokens::name(std::string_view ends,
                            const std::function<bool(std::string_view)>& fits) {
  const auto text = phrase(ends);
  if (text.empty() || !fits(text)) return word();
  advance(text.size());
  return std::string(text);
}

double BifTokens::number() {
  const auto text = peek();
  double value = 0;
  const auto [end, status] = std::from_chars(text.begin(), text.end(), value);
  if (status != std::errc() || end != text.end() || !std::isfinite(value) || value < 0)
    throw expected("a number from 0 up");
  advance(text.size());
  return value;
}

void BifTokens::skip_properties() {
  while (skip("property")) {
    while (!skip(";")) at_end() ? throw expected("\";\"") : advance(peek().size());
  }
}

Error BifTokens::error(std::string_view cause) const {
  return bad_input("{}, line {}: {}.", file_, last_line_, cause);
}

Error BifTokens::expected(std::string_view what) const {
  return bad_input("{}, line {}: BIF needs {} here, but {}.", file_, line_, what,
                   at_end() ? "the text ends" : "there is " + in_quotes(peek()));
}

}  // namespace ergon::notation
