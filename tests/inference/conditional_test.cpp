#include "columns/schema.hpp"
#include "inference/completion.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

/// Rows of three columns that miss the first and last, under a preprocessing that mixes them.
class Conditionals : public testing::Test {
 protected:
  Conditionals() {
    map.whiten(gaussian_rows(at::ones({3}), at::eye(3) + 0.8, 100));
    const auto axis = at::linspace(-12, 14, 261, at::kDouble);
    grid = at::cartesian_prod({axis, at::tensor({0.7}), axis});
  }

  /// By quadrature: the log marginal, and the conditional means of y and y².
  [[nodiscard]] std::pair<double, Tensor> oracle(const Target& target) const {
    const auto log_masses = std::log(0.01) - target.energy(map.y_to_z(grid));
    return {scalar(log_masses.logsumexp(0)), log_masses.softmax(0).matmul(moments(grid))};
  }

  static Tensor moments(const Tensor& y) { return at::cat({y, y.square(), y * y.roll(1, 1)}, 1); }

  static void expect_moments(const Tensor& draws, const Tensor& expected) {
    const auto values = moments(draws);
    const auto errors = values.std(0) / std::sqrt(draws.size(0)) + 1e-5;
    EXPECT_LT(scalar(((values.mean(0) - expected) / errors).abs().max()), 4);
  }

  Schema map{std::vector<Transform>(3)};
  GaussianMixture mixture{{.weights = at::tensor({0.4, 0.6}),
                           .means = at::tensor({-1.0, 0.0, 0.5, 1.0, -0.5, 0.0}).view({2, 3}),
                           .covariances = at::stack({at::eye(3, at::kDouble) + 0.5,
                                                     0.8 * at::eye(3, at::kDouble) - 0.1})}};
  Tensor row = at::tensor({double{NAN}, 0.7, double{NAN}}).unsqueeze(0);
  Tensor grid;
  Generator generator = seeded_generator(0);
};

TEST_F(Conditionals, OfAMixtureMatchQuadrature) {
  const auto [log_marginal, expected] = oracle(*make_target(mixture));
  const auto draws = mixture.conditional(map.whitening())
                         ->draw(row, DrawNoise::independent(1, 40000, 3, generator));
  EXPECT_NEAR(scalar(draws.log_marginals), log_marginal, 1e-4);
  expect_moments(draws.y[0], expected);
}

TEST_F(Conditionals, DoNotDependOnTheRowsBefore) {
  auto rows = at::randn({200, 3}, generator, at::kDouble);
  rows.masked_fill_(at::rand({200, 3}, generator) < 0.4, NAN);
  const auto conditional = mixture.conditional(map.whitening());
  const auto noise = DrawNoise::shared(2, 3);
  const auto forwards = conditional->draw(rows, noise);
  const auto backwards = conditional->draw(rows.flip(0), noise);
  EXPECT_TRUE(forwards.y.equal(backwards.y.flip(0)));
  EXPECT_TRUE(forwards.log_marginals.equal(backwards.log_marginals.flip(0)));
}

TEST_F(Conditionals, OfAnotherEnergyMatchQuadrature) {
  const AutogradTarget target(
      [](const Tensor& z) { return z.pow(4).sum(1) / 4 + z.select(1, 0) * z.select(1, 2).sin(); });
  const auto [log_marginal, expected] = oracle(target);
  const Completer completer(mixture, map.whitening(), at::kDouble);
  const auto weighted = completer.propose(row, DrawNoise::shared(20000, 3));
  EXPECT_NEAR(scalar(weighted.log_weights(target).logsumexp(1)), log_marginal, 0.03);

  const auto rows = row.expand({5000, 3});
  auto z = completer.draw(target, rows, generator);
  for (int i = 0; i < 10; ++i) z = completer.refresh(target, rows, z, 4, generator);
  expect_moments(map.z_to_y(z), expected);
}

}  // namespace
}  // namespace ergon::test
