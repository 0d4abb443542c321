#include "density/mixture_em.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

TEST(MixtureEm, RecoversTwoComponents) {
  const auto covariances = at::tensor({1.0, 0.7, 0.7, 1.0, 0.5, -0.2, -0.2, 0.3}).view({2, 2, 2});
  const auto means = at::tensor({-3.0, 0.0, 3.0, 1.0}).view({2, 2});
  auto generator = seeded_generator(0);
  const auto fitted = MixtureEm(at::cat({gaussian_rows(means[0], covariances[0], 6000, 1),
                                         gaussian_rows(means[1], covariances[1], 14000, 2)}))
                          .fit(2, generator);
  const auto order = fitted.weights.argsort();
  EXPECT_TRUE(near(fitted.weights.index_select(0, order), at::tensor({0.3, 0.7}), 0.005));
  EXPECT_TRUE(near(fitted.means.index_select(0, order), means, 0.05));
  EXPECT_TRUE(near(fitted.covariances.index_select(0, order), covariances, 0.04));
}

TEST(GaussianMixture, DrawsItsOwnMoments) {
  const auto covariances = at::tensor({1.0, 0.6, 0.6, 0.5, 0.3, -0.2, -0.2, 2.0}).view({2, 2, 2});
  const auto means = at::tensor({1.0, 0.0, -1.0, 2.0}).view({2, 2});
  const auto weights = at::tensor({0.25, 0.75});
  auto generator = seeded_generator(0);
  const auto x = GaussianMixture({.weights = weights, .means = means, .covariances = covariances})
                     .draw(200000, generator);
  const auto second_moments = covariances + means.unsqueeze(2) * means.unsqueeze(1);
  EXPECT_TRUE(near(x.t().mm(x) / 200000, (weights.view({2, 1, 1}) * second_moments).sum(0), 0.012));
}

}  // namespace

}  // namespace ergon::test
