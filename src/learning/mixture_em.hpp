#pragma once

#include "sampling/gaussian_mixture.hpp"

namespace ergon {

/// The maximum-likelihood Gaussian, with a floor under its variances.
MixtureParameters fit_gaussian(const Tensor& rows);

/// Fits Gaussian mixtures to one set of rows by expectation-maximisation.
class MixtureEm {
 public:
  explicit MixtureEm(const Tensor& rows);

  /// From a k-means++ start. Each covariance is shrunk towards the components' average.
  [[nodiscard]] MixtureParameters fit(std::int64_t components, Generator& generator) const;

 private:
  [[nodiscard]] Tensor features(const Tensor& block) const;
  [[nodiscard]] Tensor seed_statistics(std::int64_t components, Generator& generator) const;
  [[nodiscard]] Tensor natural_parameters(const MixtureParameters& mixture) const;
  [[nodiscard]] MixtureParameters maximise(const Tensor& statistics) const;

  Tensor rows_;
  Tensor floor_;
  Tensor pairs_;                // `[2, F]`: which two entries of (1, x) each feature multiplies.
  std::vector<Tensor> blocks_;  // `[1 + D, n]` each: a row of ones above the transposed rows.
};

}  // namespace ergon
