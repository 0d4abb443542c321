#include "sampling/levels.hpp"

namespace ergon {
namespace {

constexpr double kChangesAtOnce = 4;  // Among levels that the gradient cannot tell apart.

class LevelSampler final : public SamplerAround {
 public:
  LevelSampler(std::unique_ptr<Sampler> local, const Layout& layout)
      : SamplerAround(std::move(local)),
        layout_(layout),
        reluctance_(std::log1p(static_cast<double>(layout.indicators()) / kChangesAtOnce)) {}

  StepInfo step(const Target& target, ChainState& state, Generator& generator) override {
    if (layout_.continuous == 0) return {.acceptance = move_levels(target, state, generator)};
    const HeldLevels held(target, layout_.indicators_of(state.position));
    ChainState inner{.position = layout_.coordinates_of(state.position)};
    const auto info = local().step(held, inner, generator);
    state.move_to(held.joined(inner.position));
    move_levels(target, state, generator);
    return info;
  }

 private:
  /// Each indicator's log-odds against its variable's first level, in a proposal from `x`.
  [[nodiscard]] Tensor log_odds(const Tensor& x, const Tensor& gradient,
                                const Tensor& owners) const {
    const auto now = layout_.indicators_of(x);
    const auto at_first = 1 - layout_.totals(now).index_select(1, owners);
    return (reluctance_ * (now - at_first) - layout_.indicators_of(gradient) / 2).clamp(-30, 30);
  }

  [[nodiscard]] Tensor log_chance(const Tensor& indicators, const Tensor& logits) const {
    return (indicators * logits).sum(1) - layout_.totals(logits.exp()).log1p().sum(1);
  }

  double move_levels(const Target& target, ChainState& state, Generator& generator) const {
    state.evaluate(target);
    const auto& x = state.position;
    const auto owners = layout_.owners().to(x.device());
    const auto forward = log_odds(x, state.gradient, owners);
    // A race of exponential clocks, one for each level.
    const auto clocks = [&](std::int64_t count) {
      return -at::rand({x.size(0), count}, generator, x.options()).clamp_min(1e-30).log();
    };
    const auto times = clocks(owners.size(0)) / forward.exp();
    const auto soonest = clocks(std::ssize(layout_.groups))
                             .scatter_reduce(1, owners.expand_as(times), times, "amin");
    const auto chosen = (times == soonest.index_select(1, owners)).to(x.dtype());

    const auto proposal = at::cat({layout_.coordinates_of(x), chosen}, 1);
    const auto there = target.evaluate(proposal);
    const auto log_ratio =
        state.energy - there.energy - log_chance(chosen, forward) +
        log_chance(layout_.indicators_of(x), log_odds(proposal, there.gradient, owners));
    // Two clocks can tie in float32.
    const auto moves = log_ratio.isfinite() & (layout_.totals(chosen).amax(1) <= 1) &
                       (at::rand({x.size(0)}, generator, x.options()).log() < log_ratio);
    state.accept(moves, proposal, there);
    return scalar(moves.to(x.dtype()).mean());
  }

  Layout layout_;
  double reluctance_;  // The log-odds of keeping a level.
};

}  // namespace

Evaluation HeldLevels::evaluate(const Tensor& z) const {
  const auto whole = whole_->evaluate(joined(z));
  return {.energy = whole.energy, .gradient = whole.gradient.slice(1, 0, z.size(1))};
}

std::optional<double> HeldLevels::fused_langevin(Tensor& z, const LangevinSettings& settings,
                                                 Generator& generator) const {
  auto x = joined(z);
  const auto acceptance = whole_->fused_langevin(x, settings, generator);
  z = x.slice(1, 0, z.size(1));
  return acceptance;
}

std::unique_ptr<Sampler> with_levels(std::unique_ptr<Sampler> local, const Layout& layout) {
  if (!layout.has_levels()) return local;
  return std::make_unique<LevelSampler>(std::move(local), layout);
}

}  // namespace ergon
