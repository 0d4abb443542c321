#pragma once

#include "core/tensor.hpp"

namespace ergon::io {

/// The log of a made-up pump, a row a second. Its flow varies, its pressure and vibration follow
/// the flow, and its temperature drifts with the day.
class ToyPump {
 public:
  static std::vector<std::string> columns() {
    return {"time", "flow", "pressure", "temperature", "vibration"};
  }

  /// With faults, each thousand rows have a worn bearing from row 400 to 499, which adds
  /// vibration, and a spike in the pressure at row 800.
  explicit ToyPump(bool has_faults) : has_faults_(has_faults) {}

  /// The next rows, and each one's true log-density given those before it.
  std::pair<Tensor, Tensor> draw(std::int64_t count, Generator& generator);

 private:
  bool has_faults_;
  std::int64_t row_ = 0;
  double flow_ = 0;  // Less its mean.
};

}  // namespace ergon::io
