#pragma once

#include <functional>

#include "io/cells/cells.hpp"
#include "io/cells/form.hpp"

// Numbers with more round them: $1,234.50, (12), 12%, 39.1 mm.
namespace ergon::io {

struct Amount {
  double value = 0;  ///< As written, so 12% is 12.
  Form form;
};

/// A sign such as €, perhaps after a country's letters, or a code.
bool is_currency(std::string_view text);

/// Any short word after the number may be its unit. The rest of the column must decide.
std::optional<Amount> parse_amount(std::string_view cell, char decimal);

/// Whether the mark in 1,234 or 1.234 € might be meant the other way, for all that the file shows.
bool is_in_doubt(std::string_view cell, NumberStyle style);

/// What follows the words that point at such a cell.
inline constexpr std::string_view kWhichMark =
    " may have a decimal mark or a thousands separator. Pass `decimal = point` or `decimal = "
    "comma`.";

std::string spell_amount(double value, const Form& form, char decimal);

/// A number, or an amount whose unit is well known, with this decimal mark and any grouping.
std::optional<Amount> parse_sure_amount(std::string_view cell, char decimal);

/// The same, with either mark.
bool is_sure_amount(std::string_view cell);

/// What an amount is counted in.
class Unit {
 public:
  explicit Unit(const Form& form = {});

  [[nodiscard]] bool is_none() const { return currency_.empty() && measure_.empty(); }
  [[nodiscard]] bool has_currency() const { return !currency_.empty(); }
  [[nodiscard]] bool is_money() const { return !currency_.empty() && measure_.empty(); }
  [[nodiscard]] bool is_per_cent() const { return measure_ == "%"; }
  /// Whether it multiplies the number, as k and % do, so that a bare number is on another scale.
  [[nodiscard]] bool is_scale() const;
  [[nodiscard]] bool is_well_known() const;
  [[nodiscard]] std::string name() const { return currency_ + measure_; }

  /// $ is USD, and MM is mm; but mW is not MW.
  bool operator==(const Unit& other) const;

 private:
  std::string currency_;
  std::string measure_;
};

/// What the amounts of one column have in common.
class AmountSurvey {
 public:
  struct Use {
    Unit unit;
    std::string place;  ///< Of its first cell.
  };

  /// `place` gives the words that point at the cell.
  void add(const Amount& amount, const std::function<std::string()>& place);

  /// Whether they are measurements, in a column of so many different cells. 1Fam and 12A are not.
  [[nodiscard]] bool are_measured(std::size_t different) const;
  /// Why they cannot be on one scale with the column's other numbers, if they cannot. So many of
  /// all its cells are numbers other than 0.
  [[nodiscard]] std::string conflict(std::int64_t nonzero) const;

  [[nodiscard]] std::int64_t cells() const { return cells_; }
  [[nodiscard]] const Form& form() const { return form_; }

 private:
  Form form_;
  std::vector<Use> units_;
  std::int64_t cells_ = 0;
  std::int64_t with_unit_ = 0;  // Of those that are not 0.
};

}  // namespace ergon::io
