#include "io/toy.hpp"

#include <numbers>

#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

TEST(Toys, DensitiesAreNormalisedAndMatchTheDraws) {
  const auto axis = at::linspace(-3.98, 3.98, 100, at::kDouble);
  const auto grid = at::cartesian_prod({axis, axis});
  for (const auto& name : io::toy_names()) {
    const auto toy = io::find_toy(name);
    if (toy.columns != 2) continue;
    const auto log_density = toy.log_density(grid);
    const auto mass = log_density.exp() * (axis[1] - axis[0]).square();
    EXPECT_NEAR(scalar(mass.sum()), 1, 1e-3) << name;
    const auto drawn = toy.log_density(toy_rows(name, 5000));
    EXPECT_NEAR(scalar(drawn.mean()), scalar(mass.dot(log_density)),
                4 * scalar(drawn.std()) / std::sqrt(5000))
        << name;
  }
}

TEST(Toys, RipplesHaveTheEntropyOfFourGaussians) {
  const auto drawn = io::find_toy("ripples").log_density(toy_rows("ripples", 20000));
  EXPECT_NEAR(-scalar(drawn.mean()),
              2 * std::log(2 * std::numbers::pi * std::numbers::e) + std::log(0.2),
              4 * std::sqrt(2.0 / 20000));
}

}  // namespace
}  // namespace ergon::test
