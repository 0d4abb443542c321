#include "inference/diagnostics.hpp"

#include <limits>

namespace ergon {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr std::int64_t kFewestDraws = 8;
constexpr std::int64_t kWarmUp = 40;
constexpr std::int64_t kDraws = 300;
constexpr double kMixedRHat = 1.05;

/// Each chain's halves as chains of their own, so that a drift shows as a disagreement.
Tensor split_chains(const Tensor& draws) {
  const auto half = draws.size(0) / 2;
  return at::cat({draws.slice(0, 0, half), draws.slice(0, draws.size(0) - half)}, 1)
      .to(at::kDouble);
}

struct Variances {
  Tensor within;
  Tensor pooled;
};

Variances variances(const Tensor& chains) {
  const auto length = static_cast<double>(chains.size(0));
  const auto within = chains.var(0).mean(0);
  return {.within = within, .pooled = within * (length - 1) / length + chains.mean(0).var(0)};
}

}  // namespace

Tensor split_r_hat(const Tensor& draws) {
  if (draws.size(0) < kFewestDraws) return at::full({draws.size(2)}, kInfinity, at::kDouble);
  const auto [within, pooled] = variances(split_chains(draws));
  return (pooled / within).sqrt().nan_to_num(kInfinity, kInfinity);
}

Tensor effective_sample_size(const Tensor& draws) {
  if (draws.size(0) < kFewestDraws) return at::zeros({draws.size(2)}, at::kDouble);
  const auto chains = split_chains(draws);
  const auto length = chains.size(0);
  const auto [within, pooled] = variances(chains);

  const auto power = at::fft_rfft(chains - chains.mean(0), 2 * length, 0).abs().square().mean(1);
  const auto covariance = at::fft_irfft(power, 2 * length, 0).slice(0, 0, length / 2 * 2);
  const auto correlation = 1 - (within - covariance / (length - 1)) / pooled;
  const auto pairs = correlation.unflatten(0, {-1, 2}).sum(1).clamp_min(0);
  const auto time = (2 * std::get<0>(pairs.cummin(0)).sum(0) - 1).clamp_min(1);
  return at::where(split_r_hat(draws).isfinite(), length * chains.size(1) / time, 0.0);
}

ChainDiagnostics diagnose_chains(Sampler& sampler, const Target& target, const Tensor& x,
                                 Generator& generator, const Deadline& deadline) {
  ChainState state{.position = x};
  for (std::int64_t i = 0; i < kWarmUp && !deadline.has_passed(); ++i)
    warm_up(sampler, target, state, 1, generator);
  ChainDiagnostics result{.step_size = sampler.tuning().step_size};
  std::vector<Tensor> states;
  while (std::ssize(states) < kDraws &&
         (std::ssize(states) < kFewestDraws || !deadline.has_passed())) {
    const auto info = sampler.step(target, state, generator);
    result.acceptance += info.acceptance;
    result.jump_acceptance += info.jump_acceptance;
    states.push_back(state.position);
  }
  const auto length = std::ssize(states);
  result.draws = length * x.size(0);
  result.acceptance /= static_cast<double>(length);
  result.jump_acceptance /= static_cast<double>(length);
  const auto positions = at::cat(states);
  auto draws = at::cat({positions, target.energy(positions).unsqueeze(1)}, 1);
  // A column can be nearly certain of its level, and then has too few changes to judge by. Not if
  // one chain keeps to another level, though.
  const auto changes = (draws != std::get<0>(draws.median(0))).unflatten(0, {length, -1}).sum(0);
  const auto is_judged = (changes.sum(0) > length) | (2 * changes.amax(0) > length);
  draws = draws.index_select(1, is_judged.nonzero().flatten()).unflatten(0, {length, -1});
  if (draws.numel() == 0)
    return {.acceptance = 1, .r_hat = 1, .draws = result.draws, .mixed = true};
  // JSON has no infinity.
  result.r_hat = std::min(scalar(split_r_hat(draws).max()), 1e6);
  result.effective_sample_size = scalar(effective_sample_size(draws).min());
  result.mixed = result.r_hat < kMixedRHat;
  return result;
}

}  // namespace ergon
