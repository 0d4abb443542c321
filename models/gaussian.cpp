#include "models/registry.hpp"

namespace ergon {
namespace {

/// E = ½‖F(x − μ)‖², with the precision FᵀF. F is triangular with a positive diagonal, so the
/// precision is positive definite at any weights. It starts at the standard normal.
class GaussianPotential final : public Potential, public SingleGaussian {
 public:
  explicit GaussianPotential(const PotentialInputs& inputs)
      : mean_(register_parameter("mean", at::zeros({inputs.architecture.inputs}))),
        log_diagonal_(register_parameter("log_diagonal", at::zeros_like(mean_))),
        lower_(register_parameter("lower", at::zeros_like(mean_).diag())) {}

  Tensor forward(const Tensor& x) override {
    return 0.5 * at::linear(x - mean_, factor()).square().sum(1);
  }

  [[nodiscard]] MixtureParameters moments() const override {
    const auto root = factor().inverse();
    return {.weights = at::ones({1}, mean_.options()),
            .means = mean_.unsqueeze(0),
            .covariances = root.mm(root.t()).unsqueeze(0)};
  }

 private:
  [[nodiscard]] Tensor factor() const { return lower_.tril(-1) + log_diagonal_.exp().diag(); }

  Tensor mean_;
  Tensor log_diagonal_;
  Tensor lower_;
};

}  // namespace

PotentialKind gaussian_potential() {
  return {.name = "gaussian",
          .make = make_potential<GaussianPotential>,
          .has_one_mode = true,
          .preprocess = "whiten",
          .learning_rate = 1e-2};
}

}  // namespace ergon
