#pragma once

#include <set>

#include "io/cells/date_survey.hpp"
#include "io/columns.hpp"

namespace ergon::io {

/// A column that is read whole, in case it is dates or times of day.
class DateColumn {
 public:
  enum class Role : std::uint8_t { column, clock };

  /// For `as_format_2`, see `read_whole`.
  DateColumn(const std::string& format, Role role, bool as_format_2);

  void read(const Cells& cells, std::span<const double> missing);

  /// As with numbers, a bad cell does not make dates text.
  [[nodiscard]] bool is_date() const;
  /// Or durations, such as 27:40:00.
  [[nodiscard]] bool is_time_of_day() const;

  struct Settled {
    std::vector<double> seconds = {};
    Form form = {};
    std::string fault = {};
  };

  [[nodiscard]] Settled settle() const;

 private:
  [[nodiscard]] std::optional<Stamp> stamp_of(std::string_view cell) const;
  [[nodiscard]] bool has_given_up() const;
  [[nodiscard]] bool seem_names() const;
  void add(const Cells& cells, std::int64_t row, std::string_view cell);

  DateSurvey survey_;
  bool is_clock_;
  bool as_format_2_;
  bool is_called_version_ = false;
  std::vector<std::array<double, 3>> seconds_;  // In UTC, for each order.
  double period_ = 0;
  bool has_zone_ = false;
  bool has_short_years_ = true;      // In every cell, as below.
  bool are_seasons_ = true;          // As 2011-12 is.
  std::set<std::string> spellings_;  // The first few.
  std::set<std::int64_t> colons_;    // How many each has.
  std::int64_t dates_ = 0;
  std::int64_t others_ = 0;
  std::string fault_;
  std::string first_open_;  // Points at the first cell whose order matters.
};

}  // namespace ergon::io
