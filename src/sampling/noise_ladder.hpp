#pragma once

#include "core/tensor.hpp"

namespace ergon {

/// Falling noise levels, and the step that takes a noisy state from each to the next. A step needs
/// the mean of the clean state given the noisy one, there and at the rung before. It is of second
/// order, as in DPM-Solver++ (Lu and others, 2022).
class NoiseLadder {
 public:
  /// With `renews`, each step is also one of Langevin's: it swaps some of the noise for new.
  NoiseLadder(double top, double bottom, std::int64_t rungs, bool renews);

  [[nodiscard]] std::int64_t size() const { return noises_.size(0); }

  // `rungs` has an index for each row, or one for all. These can be traced.
  [[nodiscard]] Tensor noise(const Tensor& rungs) const;
  /// From the last rung it gives `estimate`. `normals` are for a ladder that renews.
  [[nodiscard]] Tensor descend(const Tensor& rungs, const Tensor& noisy, const Tensor& estimate,
                               const Tensor& earlier, const Tensor& normals = {}) const;

 private:
  Tensor noises_;
  Tensor shares_;  // `[rungs, 4]`, of each of `descend`'s tensors.
};

}  // namespace ergon
