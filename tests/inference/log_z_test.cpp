#include "inference/log_z.hpp"

#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

/// Estimates for ½‖x‖² / variance from a standard normal proposal.
class LogZTest : public testing::Test {
 protected:
  static double exact(std::int64_t dimension, double variance) {
    return 0.5 * static_cast<double>(dimension) * std::log(2 * std::numbers::pi * variance);
  }

  LogZ estimate(std::int64_t dimension, double variance) {
    GaussianMixture proposal(MixtureParameters::standard_normal(dimension));
    const auto chains = at::randn({1000, dimension}, generator) * std::sqrt(variance);
    return estimate_log_z(AutogradTarget(isotropic_energy(variance)), proposal, chains, generator);
  }

  Generator generator = seeded_generator(0);
};

TEST_F(LogZTest, UsesQuadratureInOneAndTwoDimensions) {
  for (const std::int64_t dimension : {1, 2}) {
    const auto result = estimate(dimension, 3);
    EXPECT_EQ(result.method, "quadrature");
    EXPECT_NEAR(result.value, exact(dimension, 3), 1e-4);
  }
}

TEST_F(LogZTest, UsesImportanceSamplingWhereItIsStrong) {
  const auto result = estimate(5, 0.6);
  EXPECT_EQ(result.method, "importance sampling");
  EXPECT_TRUE(result.trusted);
  EXPECT_NEAR(result.value, exact(5, 0.6), 4 * result.error);
}

TEST_F(LogZTest, AnnealsWhereImportanceSamplingIsWeak) {
  const auto result = estimate(12, 0.1);
  EXPECT_EQ(result.method, "annealed importance sampling");
  EXPECT_TRUE(result.trusted);
  EXPECT_NEAR(result.value, exact(12, 0.1), 4 * result.error);
}

TEST_F(LogZTest, ErrorBarsMatchTheSpreadOfRepeats) {
  const GaussianMixture proposal(MixtureParameters::standard_normal(4));
  const AutogradTarget target(isotropic_energy(0.4));
  constexpr int kRepeats = 200;
  double squares = 0;
  for (int i = 0; i < kRepeats; ++i) {
    const auto [value, error] = importance_sampling(target, proposal, 2000, generator);
    squares += std::pow((value - exact(4, 0.4)) / error, 2) / kRepeats;
  }
  EXPECT_NEAR(squares, 1, 4 * std::sqrt(2.0 / kRepeats));
}

TEST_F(LogZTest, BridgeSamplingMatchesTheClosedForm) {
  const auto log_weights = [](const Tensor& x) {
    return isotropic_energy(1)(x) + exact(3, 1) - isotropic_energy(0.25)(x);
  };
  EXPECT_NEAR(bridge_sampling(log_weights(at::randn({20000, 3}, generator)),
                              log_weights(0.5 * at::randn({5000, 3}, generator))),
              exact(3, 0.25), 0.04);
}

TEST_F(LogZTest, DoubtsAnEstimateThatMissesAFarMode) {
  GaussianMixture proposal(MixtureParameters::standard_normal(3));
  GaussianMixture hidden({.weights = at::tensor({0.1, 0.9}),
                          .means = at::tensor({0.0, 0.0, 0.0, 30.0, 0.0, 0.0}).view({2, 3}),
                          .covariances = at::eye(3, at::kDouble).repeat({2, 1, 1})});
  const auto result =
      estimate_log_z(*make_target(hidden), proposal, hidden.draw(1000, generator), generator);
  EXPECT_FALSE(result.trusted);
  EXPECT_THAT(result.doubt, HasSubstr("missed"));
}

TEST_F(LogZTest, DoubtsALargeDisagreementEitherWay) {
  for (const double check : {-1.0, 1.0}) {
    EXPECT_FALSE(judge_log_z({.value = 0, .error = 0.01}, "any", check).trusted) << check;
    EXPECT_TRUE(judge_log_z({.value = 0, .error = 0.01}, "any", check / 10).trusted) << check;
  }
}

}  // namespace
}  // namespace ergon::test
