#pragma once

#include <array>
#include <optional>
#include <string_view>

#include <tuple>
#include "io/cells.hpp"

namespace ergon::io {

/// Reads a log's time stamps in turn: numbers as they are, and dates as seconds. Only the steps
/// between stamps matter. So where 03/09 could be March or September, it takes whichever reading
/// makes the smaller step, and goes on from the stamp before by that.
class Clock {
 public:
  /// Nothing if the trimmed cell is no stamp.
  std::optional<double> read(std::string_view cell, NumberStyle style);

  /// Goes on from a stamp that another clock read as `time`.
  void resume(std::string_view cell, double time) {
    has_numbers_ = parse_number(cell, {}) == time;
    std::ignore = read(cell, {});
    last_ = time;
  }

  [[nodiscard]] bool has_dates() const { return has_dates_ && !has_numbers_; }

 private:
  static constexpr std::size_t kMostReadings = 24;
  using Readings = std::array<std::optional<double>, kMostReadings>;

  static Readings readings_of(const std::string& cell);

  Readings last_readings_{};
  double last_ = 0;
  bool has_dates_ = false;
  bool has_numbers_ = false;
};

}  // namespace ergon::io
