#pragma once

#include "io/cells/cells.hpp"
#include "io/cells/form.hpp"

namespace ergon::io {

/// A cell that is laid out as a date, in pieces. Whether there is such a day is not yet known.
struct DateFields {
  static constexpr char kOpen = '?';  ///< A day, a month or a year.

  struct Field {
    std::string before;
    std::string text;     ///< Empty if it adds nothing, as a weekday does.
    char letter = kOpen;  ///< `strftime`'s.
  };

  std::vector<Field> fields = {};
  std::string end = {};
  double microseconds = 0;
  int decimals = 0;
  std::optional<int> offset = std::nullopt;

  /// With the open fields named, or none if they cannot be in this order.
  [[nodiscard]] std::vector<Field> named(DateOrder order) const;
  [[nodiscard]] bool has_open_order() const { return has("?"); }
  [[nodiscard]] bool has_year() const { return has("Yy?"); }
  [[nodiscard]] bool has_date() const { return has("mbB?"); }
  /// Between the open fields.
  [[nodiscard]] char separator() const;
  [[nodiscard]] bool has(std::string_view letters) const;
};

std::optional<DateFields> split_date(std::string_view cell);

}  // namespace ergon::io
