#include "inference/diagnostics.hpp"
#include "inference/chain_run.hpp"

#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

Tensor autoregressive(double correlation, std::int64_t length, std::int64_t chains) {
  const auto draws = at::randn({length, chains, 1}, seeded_generator(0), at::kDouble);
  for (std::int64_t t = 1; t < length; ++t) {
    draws[t] = correlation * draws[t - 1] + std::sqrt(1 - correlation * correlation) * draws[t];
  }
  return draws;
}

TEST(Diagnostics, EffectiveSizeMatchesTheAutoregressiveFormula) {
  for (const double rho : {0.0, 0.5, 0.9}) {
    const double expected = 2000 * 64 * (1 - rho) / (1 + rho);
    EXPECT_NEAR(scalar(effective_sample_size(autoregressive(rho, 2000, 64))), expected,
                0.1 * expected);
  }
}

TEST(Diagnostics, RHatMatchesItsClosedForm) {
  const auto draws = autoregressive(0, 4000, 8);
  EXPECT_NEAR(scalar(split_r_hat(draws)), 1, 0.002);
  // Sixteen half-chains with means of ±1 have a variance of 16/15 between them.
  const double apart = std::sqrt(1 + 16.0 / 15);
  EXPECT_NEAR(scalar(split_r_hat(draws + (2 * (at::arange(8) % 2) - 1).view({1, 8, 1}))), apart,
              0.02);
  EXPECT_NEAR(scalar(split_r_hat(draws + (2 * (at::arange(4000) < 2000) - 1).view({-1, 1, 1}))),
              apart, 0.02);
}

TEST(Diagnostics, NeverVouchForConstantShortOrBrokenChains) {
  const auto broken = autoregressive(0, 100, 4);
  broken[7][1] = NAN;
  for (const auto& draws : {at::ones({100, 4, 1}), autoregressive(0, 3, 4), broken}) {
    EXPECT_EQ(scalar(split_r_hat(draws)), INFINITY);
    EXPECT_EQ(scalar(effective_sample_size(draws)), 0);
  }
}

TEST(Diagnostics, RanksSeeWhatMomentsMiss) {
  const auto measured = [](const Tensor& draws) {
    ChainDiagnostics chains;
    measure_mixing(draws, chains);
    return chains;
  };
  // Any increasing map leaves the ranks, and so the bulk's size, as they are.
  const auto heavy = measured((8 * autoregressive(0.5, 8000, 16)).exp());
  EXPECT_NEAR(heavy.bulk_effective_sample_size, 128000 / 3.0, 4000);
  const auto draws = autoregressive(0, 4000, 8);
  EXPECT_NEAR(measured(draws).tail_effective_sample_size, 32000, 3000);
  EXPECT_NEAR(measured(draws).rank_r_hat, 1, 0.002);
  const auto unequal = measured(draws * (1 + 3 * (at::arange(8) % 2)).view({1, 8, 1}));
  EXPECT_LT(unequal.r_hat, 1.002);
  EXPECT_GT(unequal.rank_r_hat, 1.15);
}

TEST(Diagnostics, TellStuckChainsFromMixedOnes) {
  auto generator = seeded_generator(0);
  const auto start = at::linspace(-3, 3, 16).unsqueeze(1);
  const AutogradTarget wells([](const Tensor& x) { return 5 * (x.square() - 4).square().sum(1); });
  EXPECT_FALSE(
      run_chains(*make_sampler("mala", {.steps = 1}), wells, start, generator).chains.mixed);
  EXPECT_TRUE(run_chains(*make_sampler("mala", {.steps = 1}), AutogradTarget(isotropic_energy(1)),
                         start, generator)
                  .chains.mixed);
}

TEST(Diagnostics, ChainsOfOneMeanAndUnequalSpreadHaveNotMixed) {
  // Each chain draws afresh at its own scale, and half of them are four times as wide.
  struct Unequal final : Sampler {
    StepInfo step(const Target& /*target*/, ChainState& state, Generator& generator) override {
      state.move_to(at::randn({8, 1}, generator) * (1 + 3 * (at::arange(8) % 2)).unsqueeze(1));
      return {.acceptance = 1};
    }
  } sampler;
  auto generator = seeded_generator(0);
  const AutogradTarget slope([](const Tensor& x) { return x.sum(1); });
  const auto samples = run_chains(sampler, slope, at::zeros({8, 1}), generator);
  EXPECT_LT(samples.chains.r_hat, 1.05);
  EXPECT_FALSE(samples.chains.mixed);
  EXPECT_THAT(samples.notices, ElementsAre(has_code("not_mixed")));
}

}  // namespace
}  // namespace ergon::test
