#pragma once

#include <functional>
#include <optional>
#include <string>

#include "ergon/error.hpp"

namespace ergon::notation {

/// Splits text into lines at LF, CRLF or CR, less any byte-order mark and trailing spaces.
class Lines {
 public:
  /// Gives the next bytes, and none at the end.
  using Read = std::function<std::string()>;

  /// `file` stands for the text in errors.
  Lines(Read read, std::string file) : read_(std::move(read)), file_(std::move(file)) {}
  static Lines of(std::string text, std::string file);

  /// The line is valid until the next call.
  std::optional<std::string_view> next();

  /// Whether the latest line was one tab and nothing else.
  [[nodiscard]] bool was_one_tab() const { return was_one_tab_; }

  [[nodiscard]] const std::string& file() const { return file_; }
  [[nodiscard]] std::int64_t number() const { return number_; }

  /// With the file and the latest line.
  [[nodiscard]] Error error(std::string_view cause) const;

 private:
  Read read_;
  std::string file_;
  std::string text_;
  std::size_t position_ = 0;
  std::int64_t number_ = 0;
  bool ended_ = false;
  bool was_one_tab_ = false;
};

}  // namespace ergon::notation
