#include <ATen/Parallel.h>

#include "density/mixture_em.hpp"
#include "tests/support/autoregression.hpp"
#include "tests/support/columns.hpp"

namespace ergon::test {
namespace {

/// One number and three categories, with each combination of their levels on a fine grid.
class Enumerated : public testing::Test {
 protected:
  static constexpr double kStep = 0.004;

  Enumerated() {
    const auto levels = at::cartesian_prod({at::arange(3), at::arange(2), at::arange(5)});
    const auto indicators =
        at::cat({at::one_hot(levels.select(1, 0)).slice(1, 1), levels.slice(1, 1, 2),
                 at::one_hot(levels.select(1, 2)).slice(1, 1)},
                1);
    const auto line = at::arange(-12, 12, kStep);
    grid =
        at::cat({line.repeat({30}).unsqueeze(1), indicators.repeat_interleave(line.numel(), 0)}, 1);
    masses = kStep * (-random.base->energy(grid).to(at::kDouble)).exp();
  }

  RandomAutoregression random{1};
  Tensor grid;
  Tensor masses;
};

TEST_F(Enumerated, IsNormalisedAndDrawsFromItself) {
  EXPECT_NEAR(scalar(masses.sum()), 1, 5e-3);
  const auto features = [](const Tensor& rows) {
    const auto flags = (rows > 0.5).to(at::kDouble);
    return at::cat({flags, flags * flags.slice(1, 0, 1), flags * flags.slice(1, 1, 2)}, 1);
  };
  const auto drawn = features(random.base->draw(40000, random.generator, at::kFloat)).mean(0);
  EXPECT_LT(scalar((drawn - features(grid).t().mv(masses)).abs().max()), 5 * 0.5 / 200);
}

TEST_F(Enumerated, ItsConditionalsAreTheRatiosOfItsSums) {
  const auto eye = at::eye(1, at::kDouble);
  const auto conditional = random.base->conditional(
      {.mean = at::zeros({1}, at::kDouble), .matrix = eye, .inverse = eye});
  // The number, the first category, and all but one of a one-hot group's columns go missing.
  for (const auto& cells :
       std::vector<std::vector<double>>{{NAN, 1, 0, 0, 0, 0, 1, 0},
                                        {1, NAN, NAN, 1, 0, 0, 0, 0},
                                        {NAN, NAN, NAN, NAN, 0, NAN, NAN, NAN}}) {
    const auto y = row_of(cells);
    const auto weights = masses * (((grid - y).abs() < kStep / 2) | y.isnan()).all(1);
    const auto [drawn, log_marginal, log_weights] =
        conditional->draw(y, DrawNoise::independent(1, 40000, 8, random.generator));
    EXPECT_NEAR(scalar(log_marginal),
                std::log(scalar(weights.sum()) / (std::isnan(cells[0]) ? 1 : kStep)), 0.04);
    EXPECT_TRUE(near(drawn[0].t().mv(log_weights[0].softmax(0)),
                     grid.to(at::kDouble).t().mv(weights) / weights.sum(), 0.04));
  }
}

TEST(Autoregressive, NoWeightsGiveAbsurdDraws) {
  RandomAutoregression random{1};
  // The number comes last, so the last row of weights is its outputs' biases.
  random.parameters.weights.view({-1, kernel::kUnits})[-1]
      .narrow(0, kernel::kComponents, kernel::kComponents)
      .fill_(-100);
  AutoregressiveBase base(random.parameters, at::eye(1, at::kDouble), at::zeros({1}, at::kDouble),
                          standard_normal_base(random.layout));
  base.set_mixture_share(0.2);
  const auto drawn = base.draw(2000, random.generator, at::kFloat);
  EXPECT_GT(scalar(drawn.abs().max()), 12);
  EXPECT_LT(scalar(drawn.abs().max()), 100);
  EXPECT_TRUE(near(base.energy(drawn), base.energy(drawn.clone().requires_grad_()).detach(), 1e-3));
}

/// The second column is a sharp, bent function of the first.
BaseInputs bent_rows(bool is_bent) {
  const auto first = normals(2500, 0);
  const auto rows =
      table_of({first, (is_bent ? (2 * first).sin() : first) + 0.1 * normals(2500, 1)})
          .to(at::kFloat);
  return {.rows = rows.slice(0, 500),
          .mixture = std::make_shared<GaussianMixture>(fit_gaussian(rows.slice(0, 500), {})),
          .generator = seeded_generator(0),
          .validation = rows.slice(0, 0, 500),
          .may_decline = true};
}

TEST(Autoregressive, LearnsAKnownDensity) {
  const auto inputs = bent_rows(true);
  const auto base = fit_autoregressive(inputs);
  ASSERT_NE(base, nullptr);
  const auto first = normals(20000, 2);
  const auto energies =
      base->energy(table_of({first, (2 * first).sin() + 0.1 * normals(20000, 3)}));
  const double entropy = std::log(0.1 * 2 * std::numbers::pi * std::numbers::e);
  EXPECT_NEAR(scalar(energies.mean()), entropy + 0.05, 0.08);
}

TEST(Autoregressive, DeclinesWhereTheMixtureIsRight) {
  EXPECT_EQ(fit_autoregressive(bent_rows(false)), nullptr);
}

TEST(Autoregressive, TrainsTheSameWeightsOnAnyThreads) {
  const auto alone = tensors_of(*fit_autoregressive(bent_rows(true))).at("weights");
  at::set_num_threads(3);
  const auto shared = tensors_of(*fit_autoregressive(bent_rows(true))).at("weights");
  at::set_num_threads(1);
  EXPECT_TRUE(near(alone, shared, 1e-6));
}

}  // namespace
}  // namespace ergon::test
