#pragma once

#include <iconv.h>

#include <cerrno>
#include <string>

#include "core/errors.hpp"
#include "core/text/names.hpp"

namespace ergon::io {

/// Turns text in a named encoding into UTF-8, piece by piece.
class Decoder {
 public:
  explicit Decoder(const std::string& encoding)
      : converter_(iconv_open("UTF-8", encoding.c_str())) {
    if (reinterpret_cast<std::intptr_t>(converter_) == -1)
      throw bad_input(
          "there is no `encoding` called {}. Give a name such as cp1252, latin1 or utf-16.",
          in_quotes(encoding));
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { iconv_close(converter_); }

  /// No bytes mark the end. A character that is cut short waits for the next piece. A bad byte
  /// becomes one that is not UTF-8, so that the reader refuses its line alone.
  std::string decode(std::string_view bytes) {
    rest_ += bytes;
    std::string text(4 * rest_.size() + 16, '\0');
    auto* in = rest_.data();
    auto* out = text.data();
    auto in_left = rest_.size();
    auto out_left = text.size();
    while (iconv(converter_, &in, &in_left, &out, &out_left) == SIZE_MAX && out_left > 0 &&
           (errno != EINVAL || bytes.empty())) {
      *out++ = '\xFF';
      --out_left;
      ++in;
      --in_left;
    }
    rest_.erase(0, rest_.size() - in_left);
    text.resize(text.size() - out_left);
    return text;
  }

 private:
  iconv_t converter_;

  std::string rest_;
};

}  // namespace ergon::io
