#pragma once

#include <span>

#include <cstdint>
#include "ergon/sequence.hpp"

namespace ergon::notation {

/// A CRF++ template, which turns rows of columns into attributes.
class FeatureTemplate {
 public:
  /// Text, and then the cell that is `row` rows on.
  struct Piece {
    std::string text;
    std::int32_t row = 0;
    std::int32_t column = -1;  ///< −1 for no cell.
  };

  struct Pattern {
    std::vector<Piece> pieces;
    bool on_transition = false;
    std::int64_t line = 0;
  };

  /// `file` stands for the text in errors.
  FeatureTemplate(const std::string& text, const std::string& file);

  /// Throws if a pattern points past so many columns. `data` names what has them.
  void require_columns(std::size_t columns, std::string_view data) const;

  /// The rows must have passed `require_columns`.
  void expand(std::span<const std::vector<std::string>> rows, std::vector<Item>& items) const;

  [[nodiscard]] const std::vector<Pattern>& patterns() const { return patterns_; }

  /// Whether it has a bare `B`.
  [[nodiscard]] bool has_transitions() const { return has_transitions_; }

 private:
  std::string file_;
  std::vector<Pattern> patterns_;
  bool has_transitions_ = false;
};

}  // namespace ergon::notation
