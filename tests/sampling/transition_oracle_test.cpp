#include "sampling/sampler.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

TEST(Transitions, MomentumStepsConserveEnergyUnderAConstantForce) {
  // Both integrators are exact here, once the friction's heat is counted.
  const AutogradTarget slope([](const Tensor& x) { return 3 * x.sum(1); });
  for (const auto* name : {"hmc", "underdamped"}) {
    auto generator = seeded_generator(0);
    auto x = at::randn({200, 3}, generator, at::kDouble);
    EXPECT_NEAR(step(*make_sampler(name, {.steps = 3, .step_size = 0.5}), slope, x, generator), 1,
                1e-9)
        << name;
  }
}

TEST(Transitions, JumpsWithoutTheKernelSettleOnAGaussian) {
  constexpr std::int64_t kChains = 20000;
  constexpr double kVariance = 0.5;
  const GaussianMixture proposal({.weights = at::ones({1}, at::kDouble),
                                  .means = at::full({1, 1}, 0.7, at::kDouble),
                                  .covariances = at::full({1, 1, 1}, 2, at::kDouble)});
  auto generator = seeded_generator(0);
  auto x = at::full({kChains, 1}, 3.0);
  jump(AutogradTarget(isotropic_energy(kVariance)), proposal, 30, x, generator);
  EXPECT_NEAR(scalar(x.mean()), 0, 4 * std::sqrt(kVariance / kChains));
  EXPECT_NEAR(scalar(x.square().mean()), kVariance, 4 * kVariance * std::sqrt(2.0 / kChains));
}

}  // namespace
}  // namespace ergon::test
