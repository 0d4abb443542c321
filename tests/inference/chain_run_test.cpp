#include <numbers>

#include "inference/diagnostics.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

/// Whether each of `[draws, chains, Q]` quantities has its mean, within four Monte Carlo errors.
testing::AssertionResult have_means(const Tensor& values, const std::vector<double>& means) {
  const auto sizes = effective_sample_size(values);
  const auto scores =
      (values.mean({0, 1}) - at::tensor(means)) / values.flatten(0, 1).std(0) * sizes.sqrt();
  if (scalar(sizes.min()) > 200 && scalar(scores.abs().max()) < 4)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "scores " << scores << " at sizes " << sizes;
}

Tensor starts(std::int64_t chains, std::int64_t size) {
  return at::randn({chains, size}, seeded_generator(0), at::kDouble);
}

TEST(DrawSamples, MatchesABadlyScaledGaussian) {
  for (const auto& [sampler, widest] : {std::pair("nuts", 10.0), std::pair("tempered", 3.0)}) {
    const auto scales = at::tensor({1 / widest, 1.0, widest});
    const auto energy = [&](const Tensor& x) { return (x / scales - 1).square().sum(1) / 2; };
    const auto samples = draw_samples(
        energy, scales * starts(24, 3),
        {.sampler = sampler, .draws = 250, .warm_up = 150, .chain_steps = 3, .spread = 6});
    const auto x = samples.draws / scales;
    EXPECT_TRUE(have_means(at::cat({x, x.square()}, 2), {1, 1, 1, 2, 2, 2})) << sampler;
    EXPECT_TRUE(near(samples.energies[7], energy(samples.draws[7]), 1e-12));
    EXPECT_EQ(samples.chains.divergences.value_or(0), 0);
  }
}

TEST(DrawSamples, MatchesABanana) {
  const auto energy = [](const Tensor& x) {
    const auto first = x.select(1, 0);
    return (first.square() + (x.select(1, 1) - first.square() / 2).square()) / 2;
  };
  for (const auto* sampler : {"nuts", "tempered"}) {
    const auto x =
        draw_samples(energy, starts(32, 2),
                     {.sampler = sampler, .draws = 250, .warm_up = 150, .chain_steps = 3})
            .draws;
    EXPECT_TRUE(have_means(at::cat({x, x.square()}, 2), {0, 0.5, 1, 1.75})) << sampler;
  }
}

TEST(DrawSamples, OnlyTemperingWeighsTwoFarModes) {
  // They hold 0.2 and 0.8 of a mass of 2π.
  const auto energy = [](const Tensor& x) {
    return -at::logaddexp(std::log(0.2) - (x + 8).square().sum(1) / 2,
                          std::log(0.8 * 4) - 2 * (x - 8).square().sum(1));
  };
  const auto x = starts(200, 2) - 8 + 16 * (at::arange(200) < 50).unsqueeze(1);
  const auto samples = draw_samples(
      energy, x, {.sampler = "tempered", .draws = 200, .warm_up = 250, .chain_steps = 4});
  const auto first = samples.draws.slice(2, 0, 1);
  EXPECT_TRUE(have_means(at::cat({(first > 0).to(at::kDouble), first.square()}, 2), {0.8, 64.4}));
  const auto log_z = samples.chains.tempered_log_z.value_or(Estimate());
  EXPECT_NEAR(log_z.value, std::log(2 * std::numbers::pi), 4 * log_z.error);
  EXPECT_LT(log_z.error, 0.08);
  EXPECT_THAT(samples.chains.swap_rates,
              AllOf(Not(IsEmpty()), testing::Each(testing::DoubleNear(0.55, 0.2))));

  const auto stuck = draw_samples(energy, x.slice(0, 46, 54), {.draws = 20, .warm_up = 20});
  EXPECT_FALSE(stuck.chains.mixed);
  EXPECT_THAT(stuck.notices, Contains(testing::Property(&Notice::remedies, Contains("sampler"))));
}

TEST(DrawSamples, ReportsDivergencesOnAFunnel) {
  const auto energy = [](const Tensor& x) {
    const auto log_variance = x.select(1, 0);
    return log_variance.square() / 18 + log_variance +
           x.slice(1, 1).square().sum(1) / log_variance.exp() / 2;
  };
  const auto samples = draw_samples(energy, starts(8, 3), {.draws = 100, .warm_up = 40});
  EXPECT_GT(samples.chains.divergences.value_or(0), 0);
  EXPECT_THAT(samples.notices, Contains(has_code("divergences")));
}

TEST(DrawSamples, RepeatsWithItsSeedAndRefusesWhatItCannotSample) {
  const SampleOptions brief{.draws = 8, .warm_up = 5};
  const auto energy = isotropic_energy(1);
  EXPECT_TRUE(draw_samples(energy, starts(2, 2), brief)
                  .draws.equal(draw_samples(energy, starts(2, 2), brief).draws));
  const auto refused = [](const Energy& own, const Tensor& x, const SampleOptions& options = {}) {
    return refusal([&] { std::ignore = draw_samples(own, x, options); });
  };
  EXPECT_THAT(refused(energy, at::zeros({3})), HasSubstr("[chains, D]"));
  EXPECT_THAT(refused(energy, at::full({1, 2}, NAN)), HasSubstr("not finite"));
  EXPECT_THAT(refused(energy, starts(2, 2), {.sampler = "gibbs"}), HasSubstr("nuts, tempered"));
  EXPECT_THAT(refused(energy, starts(2, 2), {.draws = 1 << 29}), HasSubstr("limit"));
  EXPECT_THAT(refused([](const Tensor& x) { return x; }, starts(2, 2)),
              HasSubstr("one value for each"));
  EXPECT_THAT(refused([](const Tensor& x) { return x.detach().sum(1); }, starts(2, 2)),
              HasSubstr("no gradient"));
}

}  // namespace
}  // namespace ergon::test
