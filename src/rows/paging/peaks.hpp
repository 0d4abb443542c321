#pragma once

#include "rows/paging/symptoms.hpp"

namespace ergon {

/// Learns how high each symptom goes in this log. It keeps the three highest spells that have come
/// and gone, and a symptom is urgent by how far it is past the third. So two faults hide no later
/// one, and a spell that is still going on teaches nothing.
struct Peaks {
  static constexpr std::int64_t kKept = 3;

  Tensor highest;  ///< `[kKept, symptoms]`: those of training.
  /// How many rows those were the highest of, how many make a week, and in how many the log of a
  /// peak over training's halves.
  enum Count : std::uint8_t { kRows, kWeek, kHalfLife };
  Tensor counts;

  /// What pages at the default rate, before anything is learnt.
  [[nodiscard]] Tensor bars() const;

  [[nodiscard]] Tensor start() const;
  /// Its outputs have these four for each symptom: its urgency, on the scale of an anomaly; whether
  /// it is in a spell; its urgency with nothing learnt; and its highest urgency in that spell.
  [[nodiscard]] Tensor step(const Tensor& state, const Tensor& symptoms) const;
};

}  // namespace ergon
