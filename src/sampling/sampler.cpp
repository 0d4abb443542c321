#include "sampling/sampler.hpp"

#include "sampling/levels.hpp"

namespace ergon {
namespace {

class Gibbs final : public Sampler {
 public:
  explicit Gibbs(std::int64_t sweeps) : sweeps_(sweeps) {}

  StepInfo step(const Target& target, ChainState& state, Generator& generator) override {
    state.move_to(state.position);
    const auto acceptance = target.gibbs_sweeps(state.position, sweeps_, generator);
    if (!acceptance) throw bad_input("Gibbs sweeps need an energy over categories.");
    return {.acceptance = *acceptance};
  }

 private:
  std::int64_t sweeps_;
};

}  // namespace

std::vector<SamplerKind> sampler_kinds() {
  return {
      ERGON_ENTRY(SamplerKind, mala_sampler), ERGON_ENTRY(SamplerKind, unadjusted_langevin_sampler),
      ERGON_ENTRY(SamplerKind, hmc_sampler),  ERGON_ENTRY(SamplerKind, underdamped_sampler),
      ERGON_ENTRY(SamplerKind, nuts_sampler), ERGON_ENTRY(SamplerKind, tempered_sampler),
  };
}

std::unique_ptr<Sampler> make_sampler(std::string_view name, const SamplerSettings& settings) {
  const auto kind = find_in(sampler_kinds(), name, "sampler");
  auto sampler = kind.make(settings);
  if (settings.step_size) sampler->tuning().step_size = *settings.step_size;
  if (!settings.adaptive) sampler->tuning().adaptation_rate = 0;
  return kind.moves_levels ? std::move(sampler) : with_levels(std::move(sampler), settings.layout);
}

void Sampler::adapt(const StepInfo& info) {
  if (tuning_.adaptation_rate == 0) return;
  const double factor =
      std::exp(tuning_.adaptation_rate * (info.acceptance - tuning_.target_acceptance));
  tuning_.step_size = std::clamp(tuning_.step_size * factor, 1e-12, 1e12);
}

StepInfo warm_up(Sampler& sampler, const Target& target, ChainState& state, std::int64_t steps,
                 Generator& generator) {
  StepInfo info;
  for (std::int64_t i = 0; i < steps; ++i)
    sampler.adapt(info = sampler.step(target, state, generator));
  return info;
}

std::unique_ptr<Sampler> make_gibbs(std::int64_t sweeps) { return std::make_unique<Gibbs>(sweeps); }

void ChainState::evaluate(const Target& target) {
  if (gradient.defined()) return;
  const auto here = target.evaluate(position);
  if (!here.gradient.defined())
    throw bad_input("this sampler needs a gradient, and an energy over categories has none.");
  energy = here.energy;
  gradient = here.gradient;
}

void ChainState::accept(const Tensor& moves, const Tensor& proposal, const Evaluation& there) {
  position = at::where(moves.unsqueeze(1), proposal, position);
  energy = at::where(moves, there.energy, energy);
  gradient = at::where(moves.unsqueeze(1), there.gradient, gradient);
}

}  // namespace ergon
