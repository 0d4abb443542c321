#include "sampling/resampling.hpp"
#include "sampling/tempering.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

constexpr std::int64_t kChains = 40000;
constexpr double kVariance = 0.5;

/// The variance that chains on N(0, `kVariance`) settle at, by autograd and by the kernel.
std::vector<double> settled_variances(std::string_view sampler_name, double step_size) {
  auto parameters = MixtureParameters::standard_normal(1);
  parameters.covariances *= kVariance;
  GaussianMixture gaussian(parameters);
  const AutogradTarget plain(isotropic_energy(kVariance));
  const auto fused = make_target(gaussian);
  const auto sampler = make_sampler(sampler_name, {.steps = 40, .step_size = step_size});
  auto generator = seeded_generator(0);
  std::vector<double> variances;
  for (const auto* target : std::initializer_list<const Target*>{&plain, fused.get()}) {
    auto x = at::zeros({kChains, 1});
    step(*sampler, *target, x, generator);
    variances.push_back(scalar(x.square().mean()));
  }
  return variances;
}

double four_errors(double variance) { return 4 * variance * std::sqrt(2.0 / kChains); }

TEST(Samplers, UnadjustedLangevinHasItsKnownBias) {
  for (const double h : {0.1, 0.4}) {
    const double expected = kVariance / (1 - h / (2 * kVariance));
    EXPECT_THAT(settled_variances("ula", h),
                testing::Each(testing::DoubleNear(expected, four_errors(expected))));
  }
}

TEST(Samplers, MalaHasNoBias) {
  for (const double h : {0.1, 0.4, 0.8}) {
    EXPECT_THAT(settled_variances("mala", h),
                testing::Each(testing::DoubleNear(kVariance, four_errors(kVariance))));
  }
}

TEST(Samplers, MalaAdaptsToAnyScale) {
  for (const double variance : {1e-4, 100.0}) {
    auto generator = seeded_generator(0);
    ChainState x{.position = at::randn({500, 8}, generator) * std::sqrt(variance)};
    const auto sampler = make_sampler("mala", {});
    EXPECT_NEAR(
        warm_up(*sampler, AutogradTarget(isotropic_energy(variance)), x, 100, generator).acceptance,
        0.574, 0.05);
  }
}

TEST(Samplers, ANonFiniteProposalIsARejection) {
  // NaN below 0, and −∞ above 3.
  const AutogradTarget target(
      [](const Tensor& x) { return (x - x.log() + (3 - x).relu().log()).sum(1); });
  for (const auto& name : names_in(sampler_kinds())) {
    auto generator = seeded_generator(0);
    auto x = at::ones({1000, 1});
    const auto sampler = make_sampler(name, {.steps = 1, .step_size = 0.5});
    double acceptance = 0;
    for (int i = 0; i < 10; ++i) acceptance += step(*sampler, target, x, generator) / 10;
    EXPECT_TRUE(acceptance > 0.1 && acceptance < 0.95) << acceptance;
    EXPECT_TRUE(((x > 0) & (x < 3)).all().item<bool>());
  }
}

TEST(Samplers, JumpsSetTheWeightsOfSeparatedModes) {
  const auto two_modes = [](double weight, double variance) {
    return std::make_shared<GaussianMixture>(
        MixtureParameters{.weights = at::tensor({1 - weight, weight}),
                          .means = at::tensor({-5.0, 5.0}).view({2, 1}),
                          .covariances = at::full({2, 1, 1}, variance, at::kDouble)});
  };
  const auto truth = two_modes(0.8, 0.1);
  const auto target = make_target(*truth);
  for (const std::int64_t jumps : {0, 3}) {
    auto generator = seeded_generator(0);
    ChainState x{.position = at::full({10000, 1}, -5.0)};
    warm_up(*with_jumps(make_sampler("mala", {}), two_modes(0.3, 0.2), jumps), *target, x, 15,
            generator);
    EXPECT_NEAR(scalar((x.position > 0).mean(at::kDouble)), jumps == 0 ? 0 : 0.8,
                4 * std::sqrt(0.16 / 10000));
  }
}

TEST(Samplers, EachKeepsItsCacheTrueAndSettlesOnAGaussian) {
  const AutogradTarget target(isotropic_energy(kVariance));
  for (const auto& name : names_in(sampler_kinds())) {
    auto generator = seeded_generator(0);
    ChainState state{.position = at::randn({4000, 1}, generator)};
    warm_up(*make_sampler(name, {.steps = 8, .scale = 2}), target, state, 30, generator);
    EXPECT_NEAR(scalar(state.position.square().mean()), kVariance,
                4 * kVariance * std::sqrt(2.0 / 4000))
        << name;
    state.evaluate(target);
    EXPECT_TRUE(near(state.energy, target.energy(state.position), 1e-6)) << name;
    EXPECT_TRUE(near(state.gradient, state.position / kVariance, 1e-6)) << name;
  }
}

TEST(Samplers, TheFusedTemperedStepSettlesBetweenItsEnds) {
  const auto gaussian = [](double mean, double variance) {
    auto parameters = MixtureParameters::standard_normal(2);
    parameters.means += mean;
    parameters.covariances *= variance;
    return std::make_shared<GaussianMixture>(parameters);
  };
  const auto reference = gaussian(0, 4);
  const auto target = make_target(*gaussian(2, 0.25));
  Tempered tempered(*reference, *target);
  tempered.beta = 0.2;  // Its precision is 0.8 / 4 + 0.2 / 0.25 = 1.
  auto generator = seeded_generator(0);
  auto x = at::zeros({kChains, 2});
  ASSERT_TRUE(tempered.fused_langevin(x, {.steps = 40, .step_size = 0.7}, generator));
  EXPECT_NEAR(scalar(x.mean()), 1.6, 4 / std::sqrt(kChains));
  EXPECT_NEAR(scalar(x.var()), 1, four_errors(1));
}

TEST(Resampler, DrawsExactlyAndPartsItsCopies) {
  // Wider than the proposal, so that no bound holds for all of the weights.
  auto generator = seeded_generator(0);
  const GaussianMixture proposal(MixtureParameters::standard_normal(2));
  const AutogradTarget target(isotropic_energy(1.5));
  const auto pool = std::sqrt(1.5) * at::randn({20000, 2}, generator);
  EXPECT_NEAR(mismatch(target, proposal, pool), 4.0 / 3, 0.1);
  const auto local = make_sampler("mala", {.steps = 2, .step_size = 0.3});
  const auto x = Resampler(target, proposal, pool).draw(200000, *local, generator).to(at::kDouble);
  const auto squares = x.square().sum(1);
  for (const double radius : {1.0, 3.0, 4.0}) {
    const double share = std::exp(-radius * radius / 3);
    EXPECT_NEAR(scalar((squares > radius * radius).mean(at::kDouble)) / share, 1,
                0.01 * radius * radius);
  }
  EXPECT_GT(std::get<0>(at::_unique(squares)).numel(), 199900);
}

}  // namespace
}  // namespace ergon::test
