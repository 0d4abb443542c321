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
  Decoder(const std::string& encoding, std::string file)
      : converter_(iconv_open("UTF-8", encoding.c_str())),
        encoding_(encoding),
        file_(std::move(file)) {
    if (reinterpret_cast<std::intptr_t>(converter_) == -1)
      throw bad_input(
          "there is no `encoding` called {}. Give a name such as cp1252, latin1 or utf-16.",
          in_quotes(encoding));
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { iconv_close(converter_); }

  /// No bytes mark the end. A character that is cut short waits for the next piece.
  std::string decode(std::string_view bytes) {
    rest_ += bytes;
    std::string text(4 * rest_.size() + 16, '\0');
    auto* in = rest_.data();
    auto* out = text.data();
    auto in_left = rest_.size();
    auto out_left = text.size();
    if (iconv(converter_, &in, &in_left, &out, &out_left) == SIZE_MAX &&
        (errno != EINVAL || bytes.empty()))
      throw bad_input("{} is not {} at byte {}. Pass the right `encoding`.", file_, encoding_,
                      done_ + rest_.size() - in_left + 1);
    done_ += rest_.size() - in_left;
    rest_.erase(0, rest_.size() - in_left);
    text.resize(text.size() - out_left);
    return text;
  }

 private:
  iconv_t converter_;
  std::string encoding_;
  std::string file_;
  std::string rest_;
  std::size_t done_ = 0;
};

}  // namespace ergon::io
