#pragma once

#include "rows/history/scan.hpp"
#include "rows/paging/peaks.hpp"
#include "scoring/paging.hpp"

namespace ergon {

/// Decides when a log pages. An urgent symptom opens an episode or joins one, and belongs to it
/// until its spell is over. An episode is open while it has a symptom, so several may be.
struct Pager {
  static constexpr double kLeastUrgency = 1;  ///< That pages, at any rate.

  Symptoms symptoms;
  Peaks peaks;

  struct Urgencies {
    Tensor each;  ///< `[N, symptoms]`
    /// Those of the numbers alone, for a row's anomaly. A lasting shift keeps its highest while it
    /// dips for a few rows, and an outage keeps its own however many came before.
    Tensor held;
    Tensor inputs;  ///< For `episodes`.
  };
  [[nodiscard]] Urgencies urgencies(const Ticks& ticks, const Symptoms::Evidence& evidence,
                                    Scan& scan) const;

  /// The fields of a `Paging`, and then the episode that each symptom belongs to.
  [[nodiscard]] Tensor episodes(const Ticks& ticks, const Urgencies& urgencies, const Tensor& rate,
                                Scan& scan) const;

  /// Of each symptom but the last.
  [[nodiscard]] Tensor troubles() const;

  /// Each stored tensor by name.
  static void each_tensor(auto& self, const auto& visit) {
    visit("pager.centres", self.symptoms.centres);
    visit("pager.bases", self.symptoms.bases);
    visit("pager.wanders", self.symptoms.wanders);
    visit("pager.cyclic", self.symptoms.cyclic);
    visit("pager.idles", self.symptoms.idles);
    visit("pager.peaks", self.peaks.highest);
    visit("pager.counts", self.peaks.counts);
  }
  /// After those have been set.
  void settle() {
    symptoms.peaks = peaks.highest[-1];
    symptoms.bars = peaks.bars();
  }
};

}  // namespace ergon
