#pragma once

#include "sampling/target.hpp"

namespace ergon {

/// A prior plus a differentiable term, which sees all rows at once.
class PosteriorTarget final : public Target {
 public:
  /// `prior` must outlive this.
  PosteriorTarget(const Target& prior, double weight, AutogradTarget::Function rest)
      : prior_(&prior), weight_(weight), rest_(std::move(rest), INT32_MAX) {}

  [[nodiscard]] Tensor energy(const Tensor& x) const override {
    return rest_.energy(x).add_(prior_->energy(x), weight_);
  }

  [[nodiscard]] Evaluation evaluate(const Tensor& x) const override {
    auto result = rest_.evaluate(x);
    const auto prior = prior_->evaluate(x);
    result.energy.add_(prior.energy, weight_);
    result.gradient.add_(prior.gradient, weight_);
    return result;
  }

 private:
  const Target* prior_;
  double weight_;
  AutogradTarget rest_;
};

}  // namespace ergon
