#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

namespace ergon::io {

/// Which number of 03/09/24 is which.
enum class DateOrder : std::uint8_t { day_first, month_first, year_first };

/// How a column's values are written. The default is a plain number.
struct Form {
  std::string prefix = {};  ///< A currency, with any space after it.
  std::string suffix = {};  ///< A unit, with any space before it.
  std::string group = {};   ///< Between thousands: a space, an apostrophe, or "," for either mark.
  bool has_decimal_comma = false;
  bool has_brackets = false;   ///< Round a negative number.
  int decimals = 0;            ///< The fewest, of a number; of a second, in a date.
  bool is_within_one = false;  ///< Whether every value was from −1 to 1, as a share is.

  /// Of a date or a time of day, as for `strftime`. `%f` is a second's decimals.
  std::string pattern = {};
  bool is_stated = false;  ///< Whether the user gave it, and it cannot be told from a cell.
  std::optional<DateOrder> order = std::nullopt;  ///< Where a cell alone might not show it.
  std::optional<int> offset = std::nullopt;       ///< The pattern's zone, in seconds ahead of UTC.
  bool has_several_zones = false;
  int last_year = 0;         ///< That two digits can stand for, if it is not 2068.
  bool is_duration = false;  ///< Whether a time with no date may pass 23:59.

  // A later file may have the model's values times `scale`, as per cents of shares, or plus
  // `shift`, where only one of the two has a time zone. These are not stored.
  double scale = 1;
  double shift = 0;

  [[nodiscard]] std::string spell(double value, char decimal = '.') const;
  /// Whether `spell` gives more than the number.
  [[nodiscard]] bool is_marked() const;
};

/// What a model remembers of how its table was written.
struct Forms {
  std::vector<double> missing = {};
  std::map<std::string, Form> columns = {};

  /// From a model's description, or null.
  static Forms from(const nlohmann::json& stored);
  /// The reverse of `text`.
  static Forms parse(const std::string& text);
  /// As JSON, or empty if there is nothing to remember.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] Form of(const std::string& column) const;
  /// Throws if a column's values here and in the model of `file` cannot be compared.
  void require_like(const Forms& earlier, const std::string& file) const;
};

}  // namespace ergon::io
