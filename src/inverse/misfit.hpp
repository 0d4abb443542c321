#pragma once

#include "ergon/solve.hpp"
#include "sampling/posterior_target.hpp"

namespace ergon {

/// −log p(observed | x) up to a constant, for n problems at once. It takes flat rows, a whole
/// number of times n of them, with row i for problem i mod n.
class Misfit {
 public:
  /// `observed` has the problems along its first axis. `example` is one unknown, in its own shape,
  /// and has the type to compute in. Throws if the noise or the operator does not fit.
  Misfit(const InverseProblem& problem, const Tensor& observed, const Tensor& example);

  [[nodiscard]] Misfit slice(std::int64_t first, std::int64_t end) const;
  [[nodiscard]] std::int64_t problems() const { return observed_.size(0); }

  /// With autograd history.
  [[nodiscard]] Tensor operator()(const Tensor& x) const;

  /// `[n, rows]`: each row as the answer to each problem.
  [[nodiscard]] Tensor for_each_problem(const Tensor& x) const;

  /// The mean squared residual of one row for each problem, in units of the noise.
  [[nodiscard]] double mean_square(const Tensor& x) const;

  /// The geometric mean of the noise's deviations, in the units of the operator's result.
  [[nodiscard]] double typical_noise() const { return typical_noise_; }

  /// The largest size of a measured value, and of one that `x` would give, in those units.
  [[nodiscard]] double largest_observed() const { return scalar(observed_.abs().max()); }
  [[nodiscard]] double largest_from(const Tensor& x) const;

  /// How far the operator's results move for each unit that the values of a flat row `x` move, at
  /// random.
  [[nodiscard]] double gain(const Tensor& x) const;

 private:
  [[nodiscard]] Tensor predict(const Tensor& x) const;
  [[nodiscard]] Tensor sum_squares(const Tensor& predicted) const;
  void set_noise(const InverseProblem& problem, const Tensor& observed);
  void set_counts(double peak);

  Operator forward_;
  std::vector<std::int64_t> batch_shape_;
  Tensor observed_;   // `[n, M]`, with 0 for NaN.
  Tensor gains_;      // Likewise: 1 / σ, or 0.
  Tensor whitening_;  // For a covariance.
  double peak_ = 0;   // For counts. They are divided by it in `observed_`.
  double typical_noise_ = 0;
};

}  // namespace ergon
