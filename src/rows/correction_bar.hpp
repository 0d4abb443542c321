#pragma once

#include "ergon/summary.hpp"

namespace ergon {

/// What a correction must do on the validation rows to be kept.
struct CorrectionBar {
  static constexpr double kLeastGain = 1e-3;  ///< Less is not worth its time in every use.

  double errors = 1;  ///< How many standard errors it must gain.
  double largest_log_z_error = 0;
  /// Or this share of the gain, since the sharp correction that gains most has the largest error.
  double error_in_gain = 0;

  [[nodiscard]] bool is_met(const Estimate& gain, double log_z_error) const {
    return log_z_error <= std::max(largest_log_z_error, error_in_gain * gain.value) &&
           gain.value > errors * (gain.error + log_z_error) + kLeastGain;
  }
};

}  // namespace ergon
