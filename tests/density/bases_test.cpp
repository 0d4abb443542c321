#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

TEST(Bases, EachIsNormalisedAndDrawsFromItself) {
  for (const auto& kind : base_kinds()) {
    auto generator = seeded_generator(0);
    const auto mixture = std::make_shared<GaussianMixture>(MixtureParameters::standard_normal(1));
    const auto base = kind.fit({.rows = at::randn({500, 1}, generator).exp().log1p(),
                                .mixture = mixture,
                                .generator = generator});
    EXPECT_EQ(kind.make(base->layout())->named_buffers().keys(), base->named_buffers().keys());
    const auto grid = at::linspace(-40, 40, 80001).unsqueeze(1);
    const auto masses = 1e-3 * (-base->energy(grid)).exp();
    EXPECT_NEAR(scalar(masses.sum()), 1, 2e-3) << kind.name;
    const auto draws = base->draw(40000, generator);
    for (const double point : {-1.0, 0.3, 1.0})
      EXPECT_NEAR(scalar((draws < point).mean(at::kDouble)),
                  scalar((masses * (grid.flatten() < point)).sum()), 4 * 0.5 / 200)
          << kind.name;
  }
}

}  // namespace

}  // namespace ergon::test
