#pragma once

#include "columns/transform.hpp"

namespace ergon {

/// What the rest of a row says of one cell, in every row of the data. Most kinds say that the cell,
/// less what its sources lead one to expect, lies in a range.
struct Rule {
  enum class Kind : std::uint8_t {
    lookup,   ///< Its source's value gives the cell.
    gap,      ///< Its source's value gives 1 if the cell is empty, and 0 if it is not.
    order,    ///< It never passes its source.
    sum,      ///< It is a sum of its sources, but for rounding.
    product,  ///< Likewise, a product of two.
    angle     ///< It has no source, and wraps round its range.
  };

  /// The values that a column takes.
  struct Grid {
    double step = 0;  ///< 0 for any.
    double origin = 0;
    Range bounds = {};
  };

  Kind kind = Kind::lookup;
  std::int64_t column = 0;
  LinearSum sum = {};
  Range allowed = {.low = 0, .high = 0};
  /// Of a lookup or a gap, by rising key. Another value of the source says nothing.
  std::vector<double> keys = {};
  std::vector<double> values = {};

  /// Whether the column's transform keeps the rule already, so that no draw needs mending.
  bool is_encoded = false;
  /// Whether a cell that passes its source is mirrored back, since few rows have the two equal.
  bool mirrors = false;
  /// Whether its first source may be mended, where the cell itself is given.
  bool moves_source = false;
  Grid grid = {};
  Grid source_grid = {};

  /// As a sentence with no full stop.
  [[nodiscard]] std::string text(const std::vector<std::string>& columns) const;
};

void to_json(nlohmann::json& json, const Rule& rule);
void from_json(const nlohmann::json& json, Rule& rule);

/// A table's rules, applied to `[N, columns]` rows in the data's units. All of it can be traced.
class Rules {
 public:
  Rules() = default;
  /// Each of the `rules` comes after those that mend its sources. They held in so many `rows`.
  Rules(std::vector<Rule> rules, std::int64_t rows);

  [[nodiscard]] const std::vector<Rule>& all() const { return rules_; }
  [[nodiscard]] bool empty() const { return rules_.empty(); }
  [[nodiscard]] std::int64_t rows() const { return rows_; }

  /// `[N, rules]`. A missing cell breaks only a rule about gaps.
  [[nodiscard]] Tensor broken(const Tensor& x) const;
  /// What a row's energy gains for those. Gaps have no say, since a density has every cell.
  [[nodiscard]] Tensor penalty(const Tensor& x) const;
  /// The same for `rows` that complete `x`, whose cells count against a gap too. So do its empty
  /// ones, if they `are_known` to be.
  [[nodiscard]] Tensor penalty(const Tensor& rows, const Tensor& x, bool are_known) const;
  /// The anomaly that a row has at least.
  [[nodiscard]] Tensor least_anomaly(const Tensor& x) const;

  /// The first that a row's cells break, where an empty one is only unknown; or null.
  [[nodiscard]] const Rule* first_broken(const Tensor& row) const;

  /// Moves each rule's own cell as little as it must. With `is_free`, only where that is true.
  [[nodiscard]] Tensor mended(Tensor x, const Tensor& is_free = {}) const;
  /// Likewise, and then a source, where that was not enough.
  [[nodiscard]] Tensor kept(Tensor x, const Tensor& is_free = {}) const;
  /// Empties the cells that should be.
  [[nodiscard]] Tensor with_gaps(Tensor x, const Tensor& is_free = {}) const;

 private:
  [[nodiscard]] Tensor fitting_keys(const Rule& rule, const Tensor& x, const Tensor& is_free) const;

  std::vector<Rule> rules_;
  std::int64_t rows_ = 0;
};

}  // namespace ergon
