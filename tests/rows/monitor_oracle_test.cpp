#include "rows/table/monitor.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

/// Rows of two columns, of which the later half miss the second, and a standard normal proposal.
class Monitor : public testing::Test {
 protected:
  static constexpr std::int64_t kRows = 1000;
  static constexpr double kTrainingOffset = 0.7;
  static constexpr double kValidationOffset = -0.4;

  /// `log_likelihood` is the rows' true mean, in latent units.
  Metrics expect_likelihood(const AutogradTarget::Function& energy, const Tensor& chains,
                            double log_likelihood, double tolerance) {
    auto y = z.slice(0, kRows / 2).to(at::kDouble);
    y.select(1, 1).fill_(NAN);
    const LatentRows rows{.z = z, .incomplete = at::arange(kRows / 2, kRows, at::kLong), .y = y};
    PreparedData data;
    data.some_training = {.rows = rows, .energy_offset = kTrainingOffset};
    data.validation = {.rows = rows, .energy_offset = kValidationOffset};
    const Completer completer(proposal, Schema(std::vector<Transform>(2)).whitening(), at::kFloat);
    LikelihoodMonitor monitor(data, std::make_unique<AutogradTarget>(isotropic_energy(1)), proposal,
                              completer, Ranks(), generator);
    const auto metrics = monitor.measure(0, AutogradTarget(energy), chains);
    EXPECT_NEAR(metrics.point.training, log_likelihood - kTrainingOffset, tolerance);
    EXPECT_NEAR(metrics.point.validation, log_likelihood - kValidationOffset, tolerance);
    return metrics;
  }

  /// Of the observed cells.
  [[nodiscard]] double normal_log_likelihood(double variance) const {
    const auto cells = -(z.square() / variance + std::log(2 * std::numbers::pi * variance)) / 2;
    return scalar(cells.select(1, 0).sum() + cells.select(1, 1).slice(0, 0, kRows / 2).sum()) /
           kRows;
  }

  Generator generator = seeded_generator(0);
  GaussianMixture proposal{MixtureParameters::standard_normal(2)};
  Tensor z = 0.9 * at::randn({kRows, 2}, generator);
};

TEST_F(Monitor, GivesAGaussiansLikelihoodWithMissingCellsMarginalised) {
  // The draws for log Z and the completions leave a standard error of about 0.002.
  const auto chains = 0.9 * at::randn({1024, 2}, generator);
  EXPECT_TRUE(expect_likelihood(isotropic_energy(0.81), chains, normal_log_likelihood(0.81), 0.01)
                  .is_normalisable);
}

TEST_F(Monitor, CountsAModeThatOnlyTheChainsReach) {
  const GaussianMixture two({.weights = at::tensor({0.25, 0.75}),
                             .means = at::tensor({0.0, 0.0, 30.0, 0.0}).view({2, 2}),
                             .covariances = at::eye(2, at::kDouble).repeat({2, 1, 1})});
  // The bridge is allowed 0.15, and its error is that of the near mode's share of the chains.
  EXPECT_FALSE(expect_likelihood(
                   [&](const Tensor& x) { return -two.log_density(x); }, two.draw(1024, generator),
                   normal_log_likelihood(1) + std::log(0.25), 0.15 + 4 * std::sqrt(3.0 / 1024))
                   .is_normalisable);
}

}  // namespace
}  // namespace ergon::test
