#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "ergon/error.hpp"

namespace ergon::notation {

/// Splits BIF into marks and words. Commas are optional in the format, so they count as spaces.
class BifTokens {
 public:
  BifTokens(std::string_view text, std::string_view file);

  [[nodiscard]] bool at_end() const { return rest_.empty(); }

  /// Takes the next token if it is this mark, or this keyword in any letter case.
  bool skip(std::string_view token);
  void expect(std::string_view token);

  std::string word();

  /// bnlearn writes names as they are, spaces and brackets included. This is the text before the
  /// first of `ends` or the end of the line, trimmed. It is empty if it has a quote or a comment.
  [[nodiscard]] std::string_view phrase(std::string_view ends) const;
  /// Takes the `phrase` if it `fits`, and otherwise a word.
  std::string name(std::string_view ends, const std::function<bool(std::string_view)>& fits);

  double number();

  /// Passes over any `property ...;` statements.
  void skip_properties();

  [[nodiscard]] Error error(std::string_view cause) const;
  [[nodiscard]] Error expected(std::string_view what) const;

 private:
  [[nodiscard]] std::string_view peek() const;
  void advance(std::size_t size);

  std::string_view rest_;
  std::string_view file_;
  std::int64_t line_ = 1;       // Of the next token.
  std::int64_t last_line_ = 1;  // Of the one before.
};

}  // namespace ergon::notation
