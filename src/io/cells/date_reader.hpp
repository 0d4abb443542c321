#pragma once

#include <span>

#include "io/cells/clock.hpp"
#include "io/cells/date_survey.hpp"
#include "io/columns.hpp"

namespace ergon::io {

/// Reads a column that a model has as dates, or as a log's time, in whatever form this file has.
class DateReader {
 public:
  struct Settings {
    Form trained = {};
    std::string format = {};                          ///< The user's.
    std::optional<double> usual_step = std::nullopt;  ///< Set for a log's time.
    bool takes_any_number = false;                    ///< As it is, for a log whose time was one.
    bool needs_weekday = false;  ///< For a log whose cycle is longer than a day.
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
  [[nodiscard]] std::string notice() const {
    return std::string(trim(order_notice_ + " " + zone_notice_));
  }

 private:
  enum class Numbers : std::uint8_t { unknown, dates, epoch, plain };

  void settle_numbers(const arrow::StringArray& cells, NumberStyle style,
                      std::span<const double> missing);
  [[nodiscard]] std::optional<Stamp> stamp_of(std::string_view cell, NumberStyle style) const;
  [[nodiscard]] std::string admit(std::string_view cell, const Stamp& stamp);
  [[nodiscard]] std::optional<DateOrder> settle_order(const Rereader& reread);
  void note_assumptions(const Cells& cells, std::int64_t row, const Stamp& stamp);
  /// What its time has more than the model's value.
  [[nodiscard]] double shift_of(const std::optional<int>& offset) const;
  [[nodiscard]] bool is_clock() const { return settings_.usual_step.has_value(); }

  Settings settings_;
  DateSurvey survey_;
  Clock clock_;
  DateOrder order_ = DateOrder::day_first;
  Numbers numbers_ = Numbers::unknown;
  int epoch_decimals_ = 0;
  bool has_reread_ = false;
  bool is_order_assumed_ = false;  // From training.
  std::string order_notice_;
  std::string zone_notice_;
};

}  // namespace ergon::io
