#pragma once

#include <chrono>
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

  std::function<bool()> is_stopped = nullptr;

 private:
  double end_ = std::numeric_limits<double>::infinity();
};

}  // namespace ergon
