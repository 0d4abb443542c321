#include "sampling/sampler.hpp"

namespace ergon {
namespace {

struct Still final : Sampler {
  StepInfo step(const Target& /*target*/, ChainState& /*state*/,
                Generator& /*generator*/) override {
    return {};
  }
};

class JumpingSampler final : public SamplerAround {
 public:
  JumpingSampler(std::unique_ptr<Sampler> local, std::shared_ptr<const Density> proposal,
                 std::int64_t jumps)
      : SamplerAround(std::move(local)), proposal_(std::move(proposal)), jumps_(jumps) {}

  StepInfo step(const Target& target, ChainState& state, Generator& generator) override {
    state.move_to(state.position);
    const double jumps = jump(target, *proposal_, jumps_, state.position, generator);
    return {.acceptance = local().step(target, state, generator).acceptance,
            .jump_acceptance = jumps};
  }

 private:
  std::shared_ptr<const Density> proposal_;
  std::int64_t jumps_;
};

class ResamplingSampler final : public SamplerAround {
 public:
  ResamplingSampler(std::unique_ptr<Sampler> local, std::int64_t candidates)
      : SamplerAround(std::move(local)), candidates_(candidates) {}

  StepInfo step(const Target& target, ChainState& state, Generator& generator) override {
    if (state.candidates.defined()) choose(target, state, generator);
    const auto info = local().step(target, state, generator);
    state.candidates = target.base_in_context()->draw(candidates_ * state.position.size(0),
                                                      generator, state.position.scalar_type());
    return info;
  }

 private:
  static void choose(const Target& target, ChainState& state, Generator& generator) {
    const auto all = at::cat({state.position, state.candidates})
                         .view({-1, state.position.size(0), state.position.size(1)});
    const auto energies = target.trainable_energy(all.flatten(0, 1)).view({all.size(0), -1, 1});
    // They race, with their weights as speeds.
    const auto times = energies + at::empty_like(energies).exponential_(1, generator).log();
    state.move_to(all.take_along_dim(times.argmin(0, /*keepdim=*/true), 0)[0]);
  }

  std::int64_t candidates_;
};

}  // namespace

double jump(const Target& target, const Density& proposal, std::int64_t jumps, Tensor& x,
            Generator& generator) {
  if (const auto acceptance = target.fused_jumps(x, proposal, jumps, generator)) return *acceptance;
  // The proposals do not depend on the state, so one call weighs all of them.
  const auto chains = x.size(0);
  const auto candidates = at::cat({x, proposal.draw(chains * jumps, generator, x.scalar_type())});
  const auto log_weights = (-target.energy_over(proposal, candidates))
                               .nan_to_num(-HUGE_VAL, -HUGE_VAL, -HUGE_VAL)
                               .view({-1, chains});
  const auto thresholds =
      log_weights.slice(0, 1) - at::rand({jumps, chains}, generator, x.options()).log();

  const auto indices =
      at::arange(candidates.size(0), x.options().dtype(at::kLong)).view({-1, chains});
  auto chosen = indices[0];
  auto log_weight = log_weights[0];
  auto accepted = at::zeros({}, indices.options());
  for (std::int64_t next = 1; next <= jumps; ++next) {
    const auto moves = log_weight < thresholds[next - 1];
    chosen = at::where(moves, indices[next], chosen);
    log_weight = at::where(moves, log_weights[next], log_weight);
    accepted += moves.sum();
  }
  x = candidates.index_select(0, chosen);
  return scalar(accepted) / static_cast<double>(chains * jumps);
}

std::unique_ptr<Sampler> with_jumps(std::unique_ptr<Sampler> local,
                                    std::shared_ptr<const Density> proposal, std::int64_t jumps) {
  if (!local) local = std::make_unique<Still>();
  if (jumps == 0) return local;
  return std::make_unique<JumpingSampler>(std::move(local), std::move(proposal), jumps);
}

std::unique_ptr<Sampler> with_resampling(std::unique_ptr<Sampler> local, std::int64_t candidates) {
  if (candidates == 0) return local;
  if (!local) local = std::make_unique<Still>();
  return std::make_unique<ResamplingSampler>(std::move(local), candidates);
}

}  // namespace ergon
