#pragma once

#include <arrow/array.h>

#include <span>
#include <string>
#include <vector>

#include "core/text/vocabulary.hpp"
#include "io/source.hpp"

// Categorical cells, and the levels that they stand for.
namespace ergon::io {

/// The level that `cell` spells: exactly, or else in another Unicode form or letter case, or
/// as an equal number.
std::optional<std::size_t> find_level(const std::vector<std::string>& levels, std::string_view cell,
                                      NumberStyle style = {});

/// The different ways in which a column's cells are written.
class Spellings {
 public:
  static constexpr std::int32_t kMissing = -1;

  /// Of a table's column. Its known `levels` are never missing, however they are spelled.
  Spellings(const Heading& table, std::vector<double> missing,
            const std::vector<std::string>& levels = {});

  /// The cell's place in `all()`, which it joins if it is new.
  std::int32_t code_of(std::string_view cell);
  /// Appends each cell's place in `all()`.
  void encode(const arrow::StringArray& cells, std::vector<std::int32_t>& codes);
  [[nodiscard]] const std::deque<std::string>& all() const { return all_.names(); }

  struct Sorted {
    std::vector<std::string> levels;
    std::vector<double> level_of;  ///< For each spelling.
  };

  /// Numbers in order, with equal ones merged, and then words.
  [[nodiscard]] Sorted sorted() const;

 private:
  std::string file_;
  NumberStyle style_;
  bool has_nulls_;
  std::vector<double> missing_;
  std::vector<std::string> kept_words_;
  Vocabulary all_;
};

}  // namespace ergon::io
