#include <numbers>

#include "sampling/tempering.hpp"

namespace ergon {
namespace {

class RoundGaussian final : public Density {
 public:
  RoundGaussian(const Tensor& centre, double deviation)
      : Density(centre.size(0)),
        centre_(register_buffer("centre", centre.detach().clone())),
        deviation_(deviation) {}

  [[nodiscard]] Tensor log_density(const Tensor& x) const override {
    const double log_width = std::log(deviation_ * std::sqrt(2 * std::numbers::pi));
    return -(((x - centre_) / deviation_).square() / 2 + log_width).sum(1);
  }

  [[nodiscard]] Tensor place(const Tensor& /*uniforms*/, const Tensor& normals) const override {
    return centre_ + deviation_ * normals;
  }

 private:
  Tensor centre_;
  double deviation_;
};

}  // namespace

std::shared_ptr<Density> round_gaussian(const Tensor& centre, double deviation) {
  return std::make_shared<RoundGaussian>(centre, deviation);
}

Tensor Tempered::energy(const Tensor& x) const {
  return start_->energy(x).lerp(end_->energy(x), beta);
}

Evaluation Tempered::evaluate(const Tensor& x) const {
  const auto start = start_->evaluate(x);
  const auto end = end_->evaluate(x);
  return {.energy = start.energy.lerp(end.energy, beta),
          .gradient = start.gradient.lerp(end.gradient, beta)};
}

std::optional<double> Tempered::fused_langevin(Tensor& x, const LangevinSettings& settings,
                                               Generator& generator) const {
  auto tempered = settings;
  tempered.reference = reference_;
  tempered.beta = beta;
  return end_->fused_langevin(x, tempered, generator);
}

}  // namespace ergon
