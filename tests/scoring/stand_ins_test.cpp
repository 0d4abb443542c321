#include "scoring/stand_ins.hpp"

#include "tests/support/columns.hpp"

namespace ergon::test {
namespace {

TEST(StandIns, EachMeanIsOfFiveDifferentRowsThatNoOtherHas) {
  // The rows are indicators, so a mean shows which it is of. Each has three copies.
  const auto rows = at::eye(53, at::kDouble).repeat({3, 1});
  const auto means = group_means(rows, normals(106, 0).view({-1, 2}).repeat({3, 1}));
  ASSERT_EQ(means.size(0), 10);
  EXPECT_TRUE(((means > 0).sum(1) == 5).all().item<bool>());
  EXPECT_TRUE(((means > 0).sum(0) <= 1).all().item<bool>());
  EXPECT_EQ(group_means(rows.slice(0, 0, 4), rows.slice(0, 0, 4)).size(0), 0);
}

TEST(StandIns, GroupsKeepToTheirClusters) {
  const auto rows = (100 * at::arange(200).remainder(8) + normals(200, 0)).unsqueeze(1);
  EXPECT_LT(scalar((group_means(rows, rows) + 50).remainder(100).sub(50).abs().max()), 5);
}

TEST(StandIns, WidenedDrawsAreAsUnlikelyAsTheRealRows) {
  const auto energy = isotropic_energy(1);
  const auto real = std::get<0>(energy(1.5 * normals(15000, 0).view({-1, 30})).sort());
  auto generator = seeded_generator(1);
  const auto draws = normals(15000, 2).view({-1, 30});
  const auto moves = at::arange(30) > 0;
  const auto widened = widened_draws(draws, moves, energy, real, generator);
  const auto shares = at::linspace(0.05, 0.95, 19, at::kDouble);
  EXPECT_TRUE(near(energy(widened).quantile(shares), real.quantile(shares), 0.1));
  EXPECT_TRUE(widened.select(1, 0).equal(draws.select(1, 0)));
}

}  // namespace
}  // namespace ergon::test
