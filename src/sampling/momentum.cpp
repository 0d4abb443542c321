#include "sampling/momentum.hpp"

namespace ergon {
namespace {

constexpr double kWantedAcceptance = 0.75;
constexpr double kAdaptationRate = 0.4;
constexpr double kErrorScale = 0.03;  // Nats a dimension, at which an untested path scores 1 / e.
constexpr double kBrokenPath = 0.5;   // Likewise: such a path has blown up, and is rejected.

class Momentum final : public Sampler {
 public:
  Momentum(const SamplerSettings& settings, bool is_exact)
      : steps_(settings.steps),
        step_size_(settings.step_size.value_or(0.2 * settings.scale)),
        adaptive_(settings.adaptive),
        is_exact_(is_exact) {}

  Acceptance advance(const Target& target, Tensor& x, Generator& generator) const override {
    const auto draw = [&] { return at::randn(x.sizes(), generator, x.options()); };
    const auto kinetic = [](const Tensor& momentum) { return momentum.square().sum(1) / 2; };
    // A fixed length could bring a chain back to where it began.
    const auto step = step_size_ * (1 - 0.3 * at::rand({x.size(0), 1}, generator, x.options()));
    const double kept = std::exp(-0.5 / static_cast<double>(steps_));

    auto position = x.clone();
    auto momentum = draw();
    auto here = target.evaluate(position);
    auto error = -here.energy - kinetic(momentum);
    for (std::int64_t i = 0; i < steps_; ++i) {
      momentum.addcmul_(step, here.gradient, -0.5);
      position.addcmul_(step, momentum, 0.5);
      if (!is_exact_) {
        error += kinetic(momentum);
        momentum.mul_(kept).add_(draw(), std::sqrt(1 - kept * kept));
        error -= kinetic(momentum);
      }
      position.addcmul_(step, momentum, 0.5);
      here = target.evaluate(position);
      momentum.addcmul_(step, here.gradient, -0.5);
    }
    error = (error + here.energy + kinetic(momentum)).nan_to_num(INFINITY, INFINITY, INFINITY);

    const auto each = error.abs() / x.size(1);
    const auto chance = is_exact_ ? (-error).exp().clamp_max(1) : (-each / kErrorScale).exp();
    const auto moves =
        is_exact_ ? at::rand(error.sizes(), generator, x.options()) < chance : each < kBrokenPath;
    x = at::where(moves.unsqueeze(1), position, x);
    return {.steps = scalar(chance.mean())};
  }

  void adapt(const Acceptance& acceptance) override {
    if (adaptive_)
      step_size_ = std::clamp(
          step_size_ * std::exp(kAdaptationRate * (acceptance.steps - kWantedAcceptance)), 1e-12,
          1e12);
  }

  [[nodiscard]] double step_size() const override { return step_size_; }
  [[nodiscard]] std::vector<double> tuning() const override { return {step_size_}; }
  void set_tuning(const std::vector<double>& tuning) override { step_size_ = tuning.at(0); }

 private:
  std::int64_t steps_;
  double step_size_;
  bool adaptive_;
  bool is_exact_;
};

}  // namespace

std::unique_ptr<Sampler> make_hmc(const SamplerSettings& settings) {
  return std::make_unique<Momentum>(settings, /*is_exact=*/true);
}

std::unique_ptr<Sampler> make_underdamped_langevin(const SamplerSettings& settings) {
  return std::make_unique<Momentum>(settings, /*is_exact=*/false);
}

}  // namespace ergon
