#pragma once

#include <span>

#include "io/columns.hpp"
#include "io/date_survey.hpp"

namespace ergon::io {

// What follows the words that point at a bad cell.
inline constexpr std::string_view kNoDate =
    " is not a date. Write it as 2024-03-09 or 2024-03-09 17:30:00, or pass `date_format`.";
inline constexpr std::string_view kNoTime =
    " is no time. Write a number, or a date such as 2024-03-09 17:30:00, or pass `date_format`.";

/// Turns a log's stamps into times in turn. One with no date goes round at midnight.
class Clock {
 public:
  /// Only the steps matter, so it goes on from the last time if the order has changed.
  double read(const Stamp& stamp, DateOrder order);
  void resume(const Stamp& stamp, double time);

 private:
  std::optional<Stamp> last_;
  double time_ = 0;
};

/// Reads a column that a model has as dates, or as a log's time, in whatever form this file has.
class DateReader {
 public:
  struct Settings {
    Form trained = {};
    std::string format = {};                          ///< The user's.
    std::optional<double> usual_step = std::nullopt;  ///< Set for a log's time.
    bool takes_any_number = false;                    ///< As it is, for a log whose time was one.
  };

  /// Calls its argument with each batch's cells, from the start of the file, while that wants more.
  /// A pipe gives none.
  using Rereader = std::function<void(const std::function<bool(const arrow::StringArray&)>&)>;

  explicit DateReader(Settings settings);

  /// `reread` is used where the cells so far leave the order in doubt.
  void read(const Cells& cells, std::span<double> values, std::span<const double> missing,
            const RowFailure& fail, const Rereader& reread);
  /// Goes on from a stamp that an earlier reader took for this time.
  void resume(std::string_view cell, double time);

  /// Of this file, or of training if it has had no date.
  [[nodiscard]] Form form() const;
  /// Empty if nothing was assumed.
  [[nodiscard]] const std::string& notice() const { return notice_; }

 private:
  enum class Numbers : std::uint8_t { unknown, dates, epoch, plain };

  void settle_numbers(const arrow::StringArray& cells, NumberStyle style,
                      std::span<const double> missing);
  [[nodiscard]] std::optional<Stamp> stamp_of(std::string_view cell, NumberStyle style) const;
  [[nodiscard]] std::string admit(std::string_view cell, const Stamp& stamp);
  [[nodiscard]] std::optional<DateOrder> settle_order(const Rereader& reread);
  /// What its time has more than the model's value.
  [[nodiscard]] double shift_of(const std::optional<int>& offset) const;
  [[nodiscard]] bool is_clock() const { return settings_.usual_step.has_value(); }

  Settings settings_;
  DateSurvey survey_;
  Clock clock_;
  DateOrder order_ = DateOrder::day_first;
  Numbers numbers_ = Numbers::unknown;
  int epoch_decimals_ = 0;
  std::string notice_;
};

}  // namespace ergon::io
