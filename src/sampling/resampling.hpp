#pragma once

#include "sampling/sampler.hpp"

namespace ergon {

/// The mean importance weight of the target's own `draws`, over its mean under `proposal`. It is 1
/// if the two are alike, and about how many of the proposal's draws are worth one of the target's.
double mismatch(const Target& target, const Density& proposal, const Tensor& draws);

/// Draws from a target by thinning a proposal's draws. One whose weight w is under a bound B is
/// kept with a chance of w / B. A heavier one is kept, and has w / B − 1 copies on average. Those
/// follow the density q (w − B), and Markov steps on that density part them from each other.
class Resampler {
 public:
  /// The most `mismatch` at which this is both quicker than chains and as good.
  static constexpr double kMostMismatch = 30;

  /// `draws` are some of the target's, which choose the bound. Both others must outlive this.
  Resampler(const Target& target, const Density& proposal, const Tensor& draws);

  /// In float32 and in random order. `local` moves the copies.
  [[nodiscard]] Tensor draw(std::int64_t count, Sampler& local, Generator& generator) const;

 private:
  const Target* target_;
  const Density* proposal_;
  double log_bound_ = 0;
  double draws_each_ = 1;  // Of the proposal.
};

}  // namespace ergon
