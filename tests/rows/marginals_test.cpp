#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

/// The moons model with x = 0.5 observed, where y has two modes, against quadrature over y.
class MissingCells : public testing::Test {
 protected:
  [[nodiscard]] Tensor line_at(double x) const {
    return at::stack({at::full_like(axis, x), axis}, 1);
  }
  [[nodiscard]] double log_marginal(double x) const {
    return scalar(model.log_prob(line_at(x)).logsumexp(0)) + std::log(0.002);
  }

  const Model& model = moons_model();
  Tensor axis = at::linspace(-4, 4, 4001, at::kDouble);
  Tensor masses = model.log_prob(line_at(0.5)).softmax(0);
  Tensor row = at::tensor({0.5, double{NAN}}).unsqueeze(0);
};

TEST_F(MissingCells, AreMarginalised) {
  EXPECT_NEAR(scalar(model.log_prob(row)), log_marginal(0.5), 0.03);
  EXPECT_EQ(scalar(model.log_prob(at::full({1, 2}, NAN))), 0);
  EXPECT_EQ(scalar(model.p_value(at::full({1, 2}, NAN))), 1);

  const auto score = model.score(at::tensor({2.1, double{NAN}}).unsqueeze(0))[0];
  const double slope = (log_marginal(2.101) - log_marginal(2.099)) / 0.002;
  EXPECT_NEAR(scalar(score[0]), slope, 0.15 * std::abs(slope));
  EXPECT_TRUE(std::isnan(scalar(score[1])));
}

TEST_F(MissingCells, AreImputedWithTheConditionalMeanAndQuantiles) {
  const auto [mean, low, high, probability] = model.impute(row, 0.8);
  EXPECT_NEAR(scalar(mean[0][1]), scalar(masses.dot(axis)), 0.03);
  // From 1,024 weighted draws, each share has an error of about 0.012.
  EXPECT_NEAR(scalar(masses.dot((axis < low[0][1]).to(at::kDouble))), 0.1, 0.04);
  EXPECT_NEAR(scalar(masses.dot((axis > high[0][1]).to(at::kDouble))), 0.1, 0.04);
  EXPECT_EQ(scalar(mean[0][0]), 0.5);
}

TEST_F(MissingCells, AreDrawnFromTheConditional) {
  const auto draws = model.sample(10000, row[0]);
  EXPECT_TRUE((draws.select(1, 0) == 0.5).all().item<bool>());
  const auto cumulative =
      masses.cumsum(0).index({at::searchsorted(axis, std::get<0>(draws.select(1, 1).sort()))});
  // Kolmogorov-Smirnov at a level of 1e-4, with the grid's own step.
  EXPECT_LT(scalar((cumulative - at::linspace(0, 1, 10000)).abs().max()),
            0.0223 + scalar(masses.max()));
}

TEST_F(MissingCells, KeepTheirRowsPlaceAndCalibration) {
  const auto complete = toy_rows("moons", 3000, 8);
  const auto x = complete.masked_fill(at::rand({3000, 2}, seeded_generator(0)) < 0.3, NAN);
  const auto energies = model.energy(x);
  EXPECT_TRUE(near(energies.flip(0), model.energy(x.flip(0)), 1e-6));
  const auto untouched = x.isnan().any(1).logical_not();
  EXPECT_TRUE(near(energies.masked_select(untouched),
                   model.energy(complete).masked_select(untouched), 1e-12));

  const auto p = model.p_value(x).masked_select(x.isnan().sum(1) == 1);
  // 300 held-out rows and 1,260 tested ones.
  EXPECT_NEAR(scalar((p < 0.2).mean(at::kDouble)), 0.2,
              4 * 0.4 * std::sqrt(1.0 / 300 + 1.0 / 1260));
  EXPECT_LT(scalar(model.p_value(at::tensor({2.6, double{NAN}}).unsqueeze(0))), 0.01);
}

}  // namespace
}  // namespace ergon::test
