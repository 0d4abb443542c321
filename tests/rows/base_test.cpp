#include "columns/warp.hpp"
#include "density/mixture_em.hpp"
#include "io/toy.hpp"
#include "rows/table/base_fit.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

TEST(ColumnWarp, RecoversTheWarpThatMadeTheData) {
  const auto x = 1e9 + 3 * (1 + at::randn({20000}, seeded_generator(0), at::kDouble)).sinh();
  const auto warp = fit_column_warp(to_vector(x));
  EXPECT_NEAR(warp.centre, 1e9, 0.3);
  EXPECT_NEAR(warp.width, 3, 0.3);
}

MixtureParameters base_for(const Tensor& rows) {
  auto generator = seeded_generator(0);
  Notices notices;
  const auto data = prepare_data(rows, {.preprocess = "none"}, generator, notices);
  return fit_base_mixture(data, generator, [](auto, auto) { return true; });
}

TEST(BaseFit, DoesNotOverfitGaussianData) {
  const auto x = gaussian_rows(at::zeros({4}), at::eye(4), 20000, 1).to(at::kFloat);
  GaussianMixture base(base_for(gaussian_rows(at::zeros({4}), at::eye(4), 5000)));
  GaussianMixture truth(MixtureParameters::standard_normal(4));
  EXPECT_LT(scalar((base.forward(x) - truth.forward(x)).mean()), 0.01);
}

/// Rows near a plane, at three scales that are `ratio` apart: what patches of photographs are like.
Tensor scaled_rows(std::int64_t count, std::int64_t columns, double thickness, double ratio) {
  auto generator = seeded_generator(0);
  const auto plane = at::randn({count, 2}, generator).mm(at::randn({2, columns}, generator));
  const auto scales = at::pow(ratio, at::randint(3, {count, 1}, generator, at::kFloat));
  return (scales * (plane + thickness * at::randn({count, columns}, generator))).to(at::kDouble);
}

TEST(BaseFit, FindsTheScalesOfAWideTable) {
  const auto rows = scaled_rows(60000, 24, 0.5, 10);
  const auto base = base_for(rows);
  const auto x = rows.slice(0, 0, 6000);
  // One Gaussian pays for the largest scale on every row: 24 · (ln 58 − ln 10) nats, less ln 3.
  EXPECT_NEAR(
      scalar(
          (mixture_energy(x, fit_gaussian(rows).form()) - mixture_energy(x, base.form())).mean()),
      41.1, 1.5);
}

TEST(WarpChoice, WarpsSkewedColumnsButNotThoseThatShareAPlane) {
  const auto is_warped = [](const Tensor& rows) {
    auto generator = seeded_generator(0);
    Notices notices;
    return !prepare_data(rows, {.preprocess = "auto"}, generator, notices).schema->is_linear();
  };
  EXPECT_TRUE(is_warped(gaussian_rows(at::zeros({6}), at::eye(6), 4000).exp()));
  // Warps would cost these about two nats a row.
  EXPECT_FALSE(is_warped(scaled_rows(12000, 10, 0.05, 4)));
}

TEST(BaseFit, FindsTwentyFiveModes) {
  const auto x = toy_rows("grid", 4000, 1);
  GaussianMixture base(base_for(toy_rows("grid", 8000)));
  EXPECT_LT(scalar((io::find_toy("grid").log_density(x) + base.forward(x.to(at::kFloat))).mean()),
            0.06);
}

}  // namespace
}  // namespace ergon::test
