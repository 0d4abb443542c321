#pragma once

#include "core/ranks.hpp"
#include "density/gaussian_mixture.hpp"
#include "density/level_prior.hpp"

namespace ergon {

/// One component, with a floor under its variances, and its correlations shrunk if rows are few.
/// The last columns are the indicators of `groups`.
MixtureParameters fit_gaussian(const Tensor& rows, const std::vector<std::int64_t>& groups = {});

/// Fits Gaussian mixtures to one set of rows by expectation-maximisation.
class MixtureEm {
 public:
  /// Every rank has all of the rows, in the same random order, and sums over its share of them.
  explicit MixtureEm(const Tensor& rows, const std::vector<std::int64_t>& groups = {},
                     const Ranks& ranks = {});

  /// From a k-means++ start. Each covariance is shrunk towards the components' average shape.
  /// `go_on` is asked between iterations.
  [[nodiscard]] MixtureParameters fit(
      std::int64_t components, Generator& generator,
      const std::function<bool()>& go_on = [] { return true; }) const;

  /// The same from `smaller`'s components, split in proportion to their weights. Distances mean
  /// little among many columns, so there this start is far better.
  [[nodiscard]] MixtureParameters grow(const MixtureParameters& smaller, std::int64_t components,
                                       Generator& generator,
                                       const std::function<bool()>& go_on) const;

 private:
  struct Expectation {
    Tensor statistics;    ///< For each component, Σ share · (1, x)(1, x)ᵀ.
    Tensor level_counts;  ///< Likewise Σ share · indicators.
    double energy = 0;    ///< The rows' mean.
  };

  [[nodiscard]] MixtureForm seed(std::int64_t components, Generator& generator) const;
  [[nodiscard]] Expectation expect(const MixtureForm& mixture, std::int64_t count) const;
  [[nodiscard]] MixtureParameters maximise(const Expectation& expected) const;

  /// Improves `mixture` on the first `count` rows.
  void iterate(MixtureParameters& mixture, std::int64_t count, int most, double tolerance,
               const std::function<bool()>& go_on) const;

  Tensor rows_;
  Layout layout_;
  LevelPrior level_prior_;
  Ranks ranks_;
  Tensor floor_;
  double shrinkage_ = 0;  // Of the correlations in the average shape.
};

}  // namespace ergon
