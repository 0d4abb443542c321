#include "inference/diagnostics.hpp"

#include <fmt/format.h>

#include <limits>

namespace ergon {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr std::int64_t kFewestDraws = 8;
constexpr double kWorstRHat = 1e6;  // JSON has no infinity.
constexpr std::int64_t kMostRankedValues = 1 << 20;
constexpr double kRareSwaps = 0.05;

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

/// Each draw's share of the way up its quantity's draws. Ties share theirs.
Tensor rank_shares(const Tensor& draws) {
  const auto values = draws.flatten(0, 1).t().contiguous();
  const auto sorted = std::get<0>(values.sort(1));
  const auto ranks = (at::searchsorted(sorted, values) +
                      at::searchsorted(sorted, values, /*out_int32=*/false, /*right=*/true) + 1)
                         .to(at::kDouble) /
                     2;
  return ((ranks - 0.375) / (static_cast<double>(values.size(1)) + 0.25))
      .t()
      .reshape(draws.sizes());
}

/// A quantity of few values may give a constant, which says nothing of the chains.
Tensor with_varying(const Tensor& always, const Tensor& derived) {
  const auto varies = derived.amax({0, 1}) > derived.amin({0, 1});
  return at::cat({always, derived.index_select(2, varies.nonzero().flatten())}, 2);
}

}  // namespace

Tensor split_r_hat(const Tensor& draws) {
  if (draws.size(0) < kFewestDraws) return at::full({draws.size(2)}, kInfinity, at::kDouble);
  const auto [within, pooled] = variances(split_chains(draws));
  return (pooled / within).sqrt().nan_to_num(kInfinity, kInfinity);
}

Tensor effective_sample_size(const Tensor& draws, double most) {
  if (draws.size(0) < kFewestDraws) return at::zeros({draws.size(2)}, at::kDouble);
  const auto chains = split_chains(draws);
  const auto length = chains.size(0);
  const auto [within, pooled] = variances(chains);

  const auto power = at::fft_rfft(chains - chains.mean(0), 2 * length, 0).abs().square().mean(1);
  const auto covariance = at::fft_irfft(power, 2 * length, 0).slice(0, 0, length / 2 * 2);
  const auto correlation = 1 - (within - covariance / (length - 1)) / pooled;
  const auto pairs = correlation.unflatten(0, {-1, 2}).sum(1).clamp_min(0);
  const auto time = (2 * std::get<0>(pairs.cummin(0)).sum(0) - 1).clamp_min(1 / most);
  return at::where(split_r_hat(draws).isfinite(), length * chains.size(1) / time, 0.0);
}

void measure_mixing(const Tensor& draws, ChainDiagnostics& chains) {
  const auto worst_r_hat = [](const Tensor& some) {
    return std::min(scalar(split_r_hat(some).max()), kWorstRHat);
  };
  const auto sizes = effective_sample_size(draws);
  chains.r_hat = worst_r_hat(draws);
  chains.effective_sample_size = scalar(sizes.min());

  // Ranking is slow, so of very many quantities it takes those that mixed worst.
  const auto count = draws.size(0) * draws.size(1);
  const auto some =
      draws.index_select(2, sizes.argsort(/*stable=*/true)
                                .slice(0, 0, std::max<std::int64_t>(8, kMostRankedValues / count)));
  const auto shares = rank_shares(some);
  const auto scores = at::special_ndtri(shares);
  const auto distances = (some - std::get<0>(some.flatten(0, 1).median(0))).abs();
  // Chains that overshoot can beat independent draws, by up to this factor.
  const double most = std::log10(static_cast<double>(std::max<std::int64_t>(count, 10)));
  chains.rank_r_hat = worst_r_hat(with_varying(scores, at::special_ndtri(rank_shares(distances))));
  chains.bulk_effective_sample_size = scalar(effective_sample_size(scores, most).min());
  const auto tails = with_varying(scores.slice(2, 0, 0),
                                  at::cat({shares <= 0.05, shares <= 0.95}, 2).to(at::kDouble));
  chains.tail_effective_sample_size = tails.numel() == 0
                                          ? chains.bulk_effective_sample_size
                                          : scalar(effective_sample_size(tails, most).min());
}

ChainDiagnostics worst_of(const ChainDiagnostics& a, const ChainDiagnostics& b) {
  auto worst = b.rank_r_hat > a.rank_r_hat ? b : a;
  worst.r_hat = std::max(a.r_hat, b.r_hat);
  for (const auto size :
       {&ChainDiagnostics::effective_sample_size, &ChainDiagnostics::bulk_effective_sample_size,
        &ChainDiagnostics::tail_effective_sample_size})
    worst.*size = std::min(a.*size, b.*size);
  if (a.divergences && b.divergences) worst.divergences = *a.divergences + *b.divergences;
  return worst;
}

Notices sampler_doubts(const ChainDiagnostics& chains) {
  Notices doubts;
  if (const auto count = chains.divergences.value_or(0); count > 0)
    doubts.emplace_back(
        "divergences",
        fmt::format("{} of the sampler's paths diverged. The density has a narrow neck or an edge, "
                    "and the draws may miss what lies there.",
                    count));
  if (!chains.swap_rates.empty() && std::ranges::min(chains.swap_rates) < kRareSwaps)
    doubts.emplace_back(
        "rare_swaps",
        "Two neighbouring temperatures hardly ever swapped, so tempering may not have carried the "
        "chains between modes.");
  return doubts;
}

}  // namespace ergon
