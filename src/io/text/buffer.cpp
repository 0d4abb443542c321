#include "io/text/buffer.hpp"

#include "core/limits.hpp"
#include "io/text/records.hpp"

namespace ergon::io {
namespace {

constexpr std::size_t kLiveBytes = 1 << 16;  // A pipe's worth.

}  // namespace

void TextBuffer::read() {
  text_.erase(0, std::exchange(position_, 0));
  const auto bytes = stream_.read(is_live_ ? kLiveBytes : 1 << 20);
  // A CRLF may come in two parts.
  const bool ends_line = after_return_ && text_.empty() && bytes.starts_with('\n');
  text_ += std::string_view(bytes).substr(ends_line ? 1 : 0);
  ended_ = bytes.empty();
  if (!ended_ || !may_grow_) return;
  const auto whole = text_.find_last_of("\r\n") + 1;
  was_cut_ = whole < text_.size();
  text_.resize(whole);
}

void TextBuffer::refill(std::size_t known) {
  const auto held = [&] { return static_cast<std::int64_t>(text_.size() - position_); };
  if (is_live_) {
    while (!ended_ && held() < kLongestRow &&
           (rest().size() <= known || (std::cmp_less(held(), kLiveBytes) && stream_.has_more(0))))
      read();
  } else if (held() < kLongestRow) {
    while (!ended_ && held() < 2 * kLongestRow) read();
  }
}

bool TextBuffer::wait_briefly(int milliseconds) {
  if (ended_ || std::cmp_greater_equal(text_.size() - position_, kLongestRow) ||
      !stream_.has_more(milliseconds))
    return false;
  read();
  return true;
}

std::string_view TextBuffer::rest() const {
  const auto all = std::string_view(text_).substr(position_);
  const auto end = all.find_last_of("\r\n");
  if (!is_live_ || ended_ || (end == std::string_view::npos && std::ssize(all) >= kLongestRow))
    return all;
  return all.substr(0, end + 1);
}

void TextBuffer::consume(std::size_t size) {
  position_ += size;
  if (size > 0) after_return_ = text_[position_ - 1] == '\r';
}

void TextBuffer::consume_line() {
  while (!ended_ && text_.find_first_of("\r\n", position_) == std::string::npos) {
    position_ = text_.size();
    read();
  }
  consume(skip_lines(text_, position_, 1) - position_);
}

}  // namespace ergon::io
