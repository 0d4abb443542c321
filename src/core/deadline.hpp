#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>

namespace ergon {

/// A moment to be finished by. The default one never comes.
class Deadline {
 public:
  Deadline() = default;
  explicit Deadline(double seconds_from_now) : end_(now() + seconds_from_now) {}

  /// In seconds, on a clock that only goes forward.
  static double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
  }

  [[nodiscard]] double seconds_left() const { return end_ - now(); }

  /// Whether it has come, or the user has asked to stop.
  [[nodiscard]] bool has_passed() const {
    return seconds_left() <= 0 || (is_stopped && is_stopped());
  }

  /// The moment when this share of the time that is left will have gone.
  [[nodiscard]] Deadline after_share(double share) const {
    Deadline earlier(share * seconds_left());
    earlier.is_stopped = is_stopped;
    return earlier;
  }

  /// How many pieces of work to do: as many of those `wanted` as there is time for, but `fewest` at
  /// least.
  [[nodiscard]] std::int64_t affords(std::int64_t wanted, std::int64_t fewest,
                                     double seconds_each = 0) const {
    if (has_passed()) return fewest;
    const double count = seconds_left() / seconds_each;
    return count < static_cast<double>(wanted) ? std::max(fewest, static_cast<std::int64_t>(count))
                                               : wanted;
  }

  std::function<bool()> is_stopped = nullptr;

 private:
  double end_ = std::numeric_limits<double>::infinity();
};

}  // namespace ergon
