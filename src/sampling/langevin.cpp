#include "sampling/langevin.hpp"

#include <algorithm>
#include <cmath>

namespace ergon {
namespace {

constexpr double kOptimalAcceptance = 0.574;  // Roberts and Rosenthal, 1998.
constexpr double kAdaptationRate = 0.5;

class Langevin final : public Sampler {
 public:
  Langevin(const LangevinSettings& settings, bool adaptive)
      : settings_(settings), adaptive_(adaptive) {}

  Acceptance advance(const Target& target, Tensor& x, Generator& generator) const override {
    return {.steps = target.langevin(x, settings_, generator)};
  }

  void adapt(const Acceptance& acceptance) override {
    if (!adaptive_) return;
    const double factor = std::exp(kAdaptationRate * (acceptance.steps - kOptimalAcceptance));
    settings_.step_size = std::clamp(settings_.step_size * factor, 1e-12, 1e12);
  }

  [[nodiscard]] double step_size() const override { return settings_.step_size; }

  [[nodiscard]] std::vector<double> tuning() const override { return {settings_.step_size}; }
  void set_tuning(const std::vector<double>& tuning) override {
    settings_.step_size = tuning.at(0);
  }

 private:
  LangevinSettings settings_;
  bool adaptive_;
};

}  // namespace

std::unique_ptr<Sampler> make_mala(const SamplerSettings& settings) {
  const LangevinSettings langevin{
      .steps = settings.steps,
      .step_size = settings.step_size.value_or(0.02 * settings.scale * settings.scale),
      .metropolis = true};
  return std::make_unique<Langevin>(langevin, settings.adaptive);
}

std::unique_ptr<Sampler> make_unadjusted_langevin(const SamplerSettings& settings) {
  const LangevinSettings langevin{
      .steps = settings.steps,
      .step_size = settings.step_size.value_or(0.003 * settings.scale * settings.scale),
      .metropolis = false};
  return std::make_unique<Langevin>(langevin, /*adaptive=*/false);
}

}  // namespace ergon
