#include "models/conditional.hpp"
#include "tests/support/columns.hpp"
#include "training/objective.hpp"

namespace ergon::test {
namespace {

std::shared_ptr<ConditionalEnergy> perturbed() {
  auto generator = seeded_generator(0);
  auto energy = std::make_shared<ConditionalEnergy>(
      ConditionalEnergy::Shape{.outputs = 1, .contexts = 2, .hidden = {12, 12}}, generator);
  const at::NoGradGuard no_grad;
  for (auto& weights : energy->parameters()) weights += 0.1 * at::randn(weights.sizes(), generator);
  return energy;
}

TEST(ConditionalEnergy, IsNormalisedForEachContext) {
  const auto energy = perturbed();
  const auto grid = at::linspace(-40, 40, 4001).unsqueeze(1);
  for (const auto& context : normals(10, 1).to(at::kFloat).view({5, 2}).unbind()) {
    const auto found = energy->evaluate(grid, context.expand({4001, 2}));
    EXPECT_NEAR(0.02 * scalar(found.log_density.exp().sum()), 1, 0.03);
  }
}

TEST(ConditionalEnergy, TheContrastiveGradientIsTheLikelihoods) {
  const auto energy = perturbed();
  const auto readout = energy->correction_form().readout;
  const auto z = (1 + normals(100, 2)).to(at::kFloat).unsqueeze(1);
  const auto context = at::tensor({0.5F, -1.0F});
  const auto grid = at::linspace(-40, 40, 4001).unsqueeze(1);
  const auto exact = energy->evaluate(grid, context.expand({4001, 2})).log_density.logsumexp(0) -
                     energy->evaluate(z, context.expand({100, 2})).log_density.mean();
  auto generator = seeded_generator(3);
  const auto loss = energy->loss(z, context.expand({100, 2}), 1000, generator);
  EXPECT_TRUE(near(gradient_of(loss, {readout})[0], gradient_of(exact, {readout})[0], 0.03));
}

TEST(RowMixtures, DrawsHaveTheMixturesMoments) {
  const RowMixtures mixture{.log_weights = at::tensor({0.25, 0.75}).log().view({1, 2}),
                            .means = at::tensor({-3.0, 1.0}).view({1, 2, 1}),
                            .log_scales = at::tensor({2.0, 1.0}).log().view({1, 2, 1})};
  const auto [mean, deviation] = mixture.mean_and_deviation();
  EXPECT_NEAR(scalar(mean), 0, 1e-12);
  EXPECT_NEAR(scalar(deviation), std::sqrt(4.75), 1e-12);
  auto generator = seeded_generator(0);
  const auto draws = mixture.draw(20000, generator);
  EXPECT_NEAR(scalar(draws.mean()), 0, 0.05);
  EXPECT_NEAR(scalar(draws.std()), std::sqrt(4.75), 0.05);
}

}  // namespace

}  // namespace ergon::test
