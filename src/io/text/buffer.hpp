#pragma once

#include "io/stream.hpp"

namespace ergon::io {

/// The text of a stream that has been read and not yet parsed, in bounded memory.
class TextBuffer {
 public:
  /// If it `may_grow`, a last line with no line end is left out.
  TextBuffer(Stream stream, bool is_live, bool may_grow)
      : stream_(std::move(stream)), is_live_(is_live), may_grow_(may_grow) {}

  /// Keeps at least the longest row in hand, until the stream ends. A live one gives what has
  /// arrived, once that is more than `known` bytes of whole lines.
  void refill(std::size_t known = 0);
  /// For a live stream: takes in more, if it comes within a moment.
  bool wait_briefly(int milliseconds);

  /// In a live stream, the whole lines.
  [[nodiscard]] std::string_view rest() const;
  [[nodiscard]] bool has_ended() const { return ended_; }
  [[nodiscard]] bool has_left_out_a_line() const { return was_cut_; }
  void consume(std::size_t size);
  /// Passes over a line of any length.
  void consume_line();

 private:
  void read();

  Stream stream_;
  bool is_live_;
  bool may_grow_;
  bool was_cut_ = false;
  std::string text_;
  std::size_t position_ = 0;
  bool ended_ = false;
  bool after_return_ = false;  // Whether the last byte that was consumed is a CR.
};

}  // namespace ergon::io
