
#include "sampling/sampler.hpp"

namespace ergon {
namespace {

constexpr double kErrorScale = 0.03;  // Nats a dimension, at which an untested path scores 1 / e.
constexpr double kBrokenPath = 0.5;   // Likewise: such a path has blown up, and is rejected.

/// With `is_exact`, HMC: leapfrog steps from a fresh momentum, and a Metropolis test. Without,
/// BAOAB steps with friction and no test. Their step adapts to an energy error for each dimension,
/// so it does not shrink as those grow in number. On a Gaussian they have almost no bias.
class Momentum final : public Sampler {
 public:
  Momentum(const SamplerSettings& settings, bool is_exact)
      : Sampler(
            {.step_size = 0.2 * settings.scale, .target_acceptance = 0.75, .adaptation_rate = 0.4}),
        steps_(settings.steps),
        is_exact_(is_exact) {}

  StepInfo step(const Target& target, ChainState& state, Generator& generator) override {
    const auto& x = state.position;
    const auto draw = [&] { return at::randn(x.sizes(), generator, x.options()); };
    const auto kinetic = [](const Tensor& momentum) { return momentum.square().sum(1) / 2; };
    // A fixed length could bring a chain back to where it began.
    const auto step = step_size() * (1 - 0.3 * at::rand({x.size(0), 1}, generator, x.options()));
    const double kept = std::exp(-0.5 / static_cast<double>(steps_));

    auto position = x.clone();
    auto momentum = draw();
    state.evaluate(target);
    Evaluation here{.energy = state.energy, .gradient = state.gradient};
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
    state.accept(moves, position, here);
    return {.acceptance = scalar(chance.mean())};
  }

 private:
  std::int64_t steps_;
  bool is_exact_;
};

template <bool kIsExact>
std::unique_ptr<Sampler> make_momentum(const SamplerSettings& settings) {
  return std::make_unique<Momentum>(settings, kIsExact);
}

}  // namespace

SamplerKind hmc_sampler() { return {.name = "hmc", .make = make_momentum<true>}; }
SamplerKind underdamped_sampler() { return {.name = "underdamped", .make = make_momentum<false>}; }

}  // namespace ergon
