#pragma once

#include <limits>

#include "io/cells/dates.hpp"

namespace ergon::io {

/// What the dates of one column show about how it is written.
class DateSurvey {
 public:
  /// `format` is the user's, or empty. For a log's time, `usual_step` is set: to 0 if unknown.
  explicit DateSurvey(std::string format = {}, std::optional<double> usual_step = std::nullopt);

  [[nodiscard]] const std::string& format() const { return format_; }

  /// Gives what is wrong, and learns nothing, if the cell cannot be in the earlier ones' order.
  std::string add(std::string_view cell, const Stamp& stamp);
  /// Likewise, if only one of this cell and the earlier ones has a zone.
  [[nodiscard]] std::string zone_conflict(const Stamp& stamp) const;
  /// Earlier cells have been read in this order, so later ones must be too.
  void hold_to(DateOrder order);

  /// Nothing if it is in doubt. `known` is that of training.
  [[nodiscard]] std::optional<DateOrder> order(std::optional<DateOrder> known = std::nullopt) const;
  /// For a log, whose steps matter and not its dates: the order that makes them most even.
  [[nodiscard]] DateOrder steadiest(std::optional<DateOrder> known) const;
  /// What to say, after the words that point at a cell that is no date.
  [[nodiscard]] std::string no_date(std::string_view cell) const;
  /// What to do, after the words that point at a cell in doubt.
  static constexpr std::string_view kDoubt =
      " could have its day, month and year in more than one order, and no other cell settles it. "
      "Pass `date_format = %d/%m/%Y` or `date_format = %m/%d/%Y`, or the pattern that they have.";

  [[nodiscard]] bool is_dotted() const { return is_dotted_; }
  [[nodiscard]] bool is_empty() const { return longest_.empty(); }
  /// Whether some cell's day and month could be swapped.
  [[nodiscard]] bool has_open_days() const { return has_open_days_; }
  [[nodiscard]] Form form(DateOrder order) const;

 private:
  struct Reading {
    bool is_possible = true;
    double earliest = std::numeric_limits<double>::infinity();
    double latest = -std::numeric_limits<double>::infinity();
    double last = std::numeric_limits<double>::quiet_NaN();
    double step = 0;
    double unevenness = 0;  ///< The sum of the logs of the ratios of steps that follow each other.

    void add(double seconds);
    void step_to(double seconds);
  };

  [[nodiscard]] const Reading& in(DateOrder order) const {
    return readings_[static_cast<std::size_t>(order)];
  }
  [[nodiscard]] std::vector<DateOrder> possible() const;
  [[nodiscard]] std::vector<DateOrder> steady(std::vector<DateOrder> orders) const;

  std::string format_;
  bool is_clock_;
  std::array<Reading, 3> readings_;
  std::string settled_by_;  // What ruled an order out, for a message.
  std::string longest_;
  std::string shortest_;
  std::optional<int> offset_;  // Of the first.
  bool has_several_zones_ = false;
  bool has_open_cells_ = false;
  bool has_open_days_ = false;
  bool is_dotted_ = false;
};

}  // namespace ergon::io
