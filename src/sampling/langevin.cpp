#include "sampling/sampler.hpp"

namespace ergon {
namespace {

/// Steps x′ = x − h ∇E + √(2h) z. A proposal that is not finite is a rejection, with or without the
/// Metropolis test.
class Langevin final : public Sampler {
 public:
  Langevin(std::int64_t steps, bool metropolis, const Tuning& tuning)
      : Sampler(tuning), steps_(steps), metropolis_(metropolis) {}

  StepInfo step(const Target& target, ChainState& state, Generator& generator) override {
    const double h = step_size();
    auto& x = state.position;
    if (const auto acceptance = target.fused_langevin(
            x, {.steps = steps_, .step_size = h, .metropolis = metropolis_}, generator)) {
      state.move_to(x);
      return {.acceptance = *acceptance};
    }
    state.evaluate(target);
    auto accepted = at::zeros({}, x.options().dtype(at::kLong));
    for (std::int64_t i = 0; i < steps_; ++i) {
      const auto noise = at::randn(x.sizes(), generator, x.options());
      const auto proposal = x - h * state.gradient + std::sqrt(2 * h) * noise;
      const auto there = target.evaluate(proposal);
      const auto noise_back = noise - std::sqrt(h / 2) * (state.gradient + there.gradient);
      const auto log_ratio =
          state.energy - there.energy + 0.5 * (noise.square() - noise_back.square()).sum(1);
      auto moves = log_ratio.isfinite();
      if (metropolis_) moves &= at::rand({x.size(0)}, generator, x.options()).log() < log_ratio;
      state.accept(moves, proposal, there);
      accepted += moves.sum();
    }
    return {.acceptance = scalar(accepted) / static_cast<double>(x.size(0) * steps_)};
  }

 private:
  std::int64_t steps_;
  bool metropolis_;
};

/// Exact. The acceptance is Roberts and Rosenthal's optimum, of 1998.
std::unique_ptr<Sampler> make_mala(const SamplerSettings& settings) {
  return std::make_unique<Langevin>(settings.steps, /*metropolis=*/true,
                                    Tuning{.step_size = 0.02 * settings.scale * settings.scale,
                                           .target_acceptance = 0.574,
                                           .adaptation_rate = 0.5});
}

/// At a fixed step h. On N(0, σ²) the variance is σ² / (1 − h / 2σ²).
std::unique_ptr<Sampler> make_unadjusted(const SamplerSettings& settings) {
  return std::make_unique<Langevin>(settings.steps, /*metropolis=*/false,
                                    Tuning{.step_size = 0.003 * settings.scale * settings.scale});
}

}  // namespace

SamplerKind mala_sampler() { return {.name = "mala", .make = make_mala}; }
SamplerKind unadjusted_langevin_sampler() { return {.name = "ula", .make = make_unadjusted}; }

}  // namespace ergon
