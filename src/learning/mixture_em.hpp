#pragma once

#include "sampling/gaussian_mixture.hpp"
#include "core/ranks.hpp"

namespace ergon {

/// The maximum-likelihood Gaussian, with a floor under its variances.
MixtureParameters fit_gaussian(const Tensor& rows);

/// Fits Gaussian mixtures to one set of rows by expectation-maximisation.
class MixtureEm {
 public:
  /// Every rank has all of the rows, in the same random order, and sums over its share of them.
explicit MixtureEm(const Tensor& rows, const Ranks& ranks = {});

  /// From a k-means++ start. Each covariance is shrunk towards the components' average shape.
/// `go_on` is asked between iterations over many rows.
[[nodiscard]] MixtureParameters fit(std::int64_t components, Generator& generator, const std::function<bool()>& go_on = nullptr) const;

 private:
  struct Expectation {
  Tensor statistics;  ///< For each component, the lower triangle of Σ share · (1, x)(1, x)ᵀ.
  double energy = 0;  ///< The rows' mean.
};

[[nodiscard]] MixtureForm seed(std::int64_t components, Generator& generator) const;
[[nodiscard]] Expectation expect(const MixtureForm& mixture, std::int64_t count) const;
[[nodiscard]] MixtureParameters maximise(const Tensor& statistics) const;

Tensor rows_;
Ranks ranks_;
Tensor floor_;
Tensor unpacking_;  // Each entry of a symmetric matrix's place in its lower triangle.
};

}  // namespace ergon
