#pragma once

#include "core/tensor.hpp"

namespace ergon {

// A surprise is −log10 of the share of normal values that are at least as high. A tail gives it: a
// `[2, K]` table of rising values and their surprises, whose last segment goes on for ever.

struct TailShape {
  double share = 0.01;  ///< The highest values, 30 at least, to which an exponential is fitted.
  /// The exponential is as wide as the widest of this many runs of the values, but within these.
  std::int64_t runs = 1;
  double narrowest = 0;
  double widest = HUGE_VAL;
  /// If so, the tail is a power law where the values show one, and in any case far past them.
  bool may_be_heavy = false;
};

/// Values that are not finite are left out.
Tensor fit_tail(const Tensor& values, const TailShape& shape = {});

/// It can be traced.
Tensor surprises(const Tensor& tail, const Tensor& values);

/// A tail and then the `[R]` values in order, which `rank_among` reads.
Tensor ranking_of(const Tensor& values);
/// The share of the values that are at least as high, counting this as one, and its surprise.
std::array<double, 2> rank_among(const Tensor& ranking, double value);

/// Of `[N, S]` statistics, under the first S of `[S + 1, 2, K]` tails.
Tensor each_surprise(const Tensor& tails, const Tensor& statistics);
/// That of the highest of those. The last tail allows for having looked S times, unless S is 1.
Tensor joint_surprises(const Tensor& tails, const Tensor& statistics);
Tensor fit_joint_tails(const Tensor& statistics, const TailShape& each, const TailShape& joint);

/// Marks the highest of some positive values, if they are far more than even a power law through
/// the others would give, or a clear gap parts them from those. It marks 8% at most.
Tensor suspects_among(const Tensor& values);

}  // namespace ergon
