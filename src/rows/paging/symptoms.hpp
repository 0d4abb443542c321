#pragma once

#include "core/tensor.hpp"

namespace ergon {

/// The ways in which a log can call for a person, each in its number's own units. A model's scales
/// and warps suit its usual rows, and would hide how much larger one burst is than the others.
struct Symptoms {
  /// There is one of each for every number, and then one more: the surprise of the model's most
  /// surprising statistic. Categories come after the numbers, as ones that can only be silent.
  enum Kind : std::uint8_t {
    kJumpUp,   ///< The residual, less the last few's.
    kShiftUp,  ///< The average of about ten values, less that of about 200.
    kHigh,     ///< The value itself.
    kJumpDown,
    kShiftDown,
    kLow,
    kFrozen,  ///< These grow with how long it has been so.
    kSilent,
    kLasting,  ///< A shift.
    kKinds
  };
  static constexpr std::int64_t kTwoSided = 3;

  /// As a peak, it turns a symptom off.
  static constexpr double kNever = 1e150;
  /// What a symptom that counts rows has for none. A run of a few says little.
  static constexpr double kNoRun = 3;

  // `[numbers]` each.
  Tensor centres;  ///< Of the values.
  Tensor bases;    ///< Of the deviations. NaN for a number that starts where its log does.
  Tensor wanders;  ///< 1 if it is not expected back where it was.
  Tensor cyclic;   ///< 1 if it follows a cycle.
  Tensor idles;    ///< A value that it often rests on, or NaN.
  /// `[symptoms]`: what each reached in training, and what pages at the default rate.
  Tensor peaks;
  Tensor bars;

  [[nodiscard]] std::int64_t numbers() const { return centres.numel(); }
  [[nodiscard]] std::int64_t count() const { return kKinds * numbers() + 1; }

  /// `[N, numbers]` each, with NaN where a cell is missing.
  struct Evidence {
    Tensor values;
    Tensor deviations;  ///< From what the season and the modes suggest.
    Tensor residuals;
    Tensor spreads;  ///< The season's.
    // `[N, 1]`
    Tensor surprises;
    Tensor restarts;
    Tensor anomalies;  ///< By the density alone. They are not joined.

    [[nodiscard]] Tensor joined() const {
      return at::cat({values, deviations, residuals, spreads, surprises, restarts}, 1);
    }
  };

  [[nodiscard]] Tensor start() const;
  /// Its outputs are the symptoms, and then for each number whether its jump is far larger than its
  /// latest ones.
  [[nodiscard]] Tensor step(const Tensor& state, const Tensor& evidence) const;
};

}  // namespace ergon
