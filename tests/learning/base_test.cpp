#include "io/toy.hpp"
#include "learning/base_fit.hpp"
#include "learning/column_warp.hpp"
#include "learning/mixture_em.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

TEST(ColumnWarp, RecoversTheWarpThatMadeTheData) {
  const auto x = 1e9 + 3 * (1 + at::randn({20000}, seeded_generator(0), at::kDouble)).sinh();
  const auto warp = fit_column_warp(to_vector(x));
  EXPECT_NEAR(warp.centre, 1e9, 0.3);
  EXPECT_NEAR(warp.width, 3, 0.3);
}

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

MixtureParameters base_for(const Tensor& rows) {
  auto generator = seeded_generator(0);
  const auto data = prepare_data(rows, std::vector<std::string>(rows.size(1)), "none", generator);
  return fit_base_mixture(data, generator, [](auto, auto) { return true; });
}

TEST(BaseFit, DoesNotOverfitGaussianData) {
  const auto x = gaussian_rows(at::zeros({4}), at::eye(4), 20000, 1).to(at::kFloat);
  GaussianMixture base(base_for(gaussian_rows(at::zeros({4}), at::eye(4), 5000)));
  GaussianMixture truth(MixtureParameters::standard_normal(4));
  EXPECT_LT(scalar((base.forward(x) - truth.forward(x)).mean()), 0.01);
}

TEST(BaseFit, FindsTwentyFiveModes) {
  const auto x = toy_rows("grid", 4000, 1);
  GaussianMixture base(base_for(toy_rows("grid", 8000)));
  EXPECT_LT(scalar((io::find_toy("grid").log_density(x) + base.forward(x.to(at::kFloat))).mean()),
            0.06);
}

}  // namespace
}  // namespace ergon::test
