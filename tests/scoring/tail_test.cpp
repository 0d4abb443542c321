#include <numbers>

#include "scoring/tail.hpp"
#include "tests/support/columns.hpp"

namespace ergon::test {
namespace {

TEST(Tail, FollowsAnExponentialFarPastItsValues) {
  const auto tail = fit_tail(-uniforms(20000, 0).log());
  const auto values = at::tensor({0.5, 2.0, 4.0, 10.0, 100.0});
  EXPECT_TRUE(near(surprises(tail, values), values / std::numbers::ln10, 0.15));
  EXPECT_EQ(scalar(surprises(tail, at::tensor(-1.0))), 0);
}

TEST(Tail, CountsEqualValuesAsAtLeastAsHigh) {
  const auto tail = fit_tail(at::cat({at::zeros({800}), at::ones({200})}).to(at::kDouble));
  const auto found = surprises(tail, at::tensor({0.0, 1.0, 1 + 1e-9, 2.0}));
  EXPECT_TRUE(near(found.slice(0, 0, 3), at::tensor({0.0, 0.7, 0.7}), 0.04));
  EXPECT_GT(scalar(found[3]), 3);
}

TEST(Tail, AllowsForHavingLookedSeveralTimes) {
  const auto draw = [](int seed) { return normals(40000, seed).view({-1, 4}); };
  EXPECT_NEAR(share(joint_surprises(fit_joint_tails(draw(0), {}, {}), draw(1)) > 2), 0.01, 0.004);
}

TEST(Tail, IsAsWideAsItsWidestRun) {
  const auto calm = -uniforms(8000, 0).log();
  const auto values = at::cat({calm.slice(0, 1000), 2 * calm.slice(0, 0, 1000)});
  const auto restless = -2 * uniforms(8000, 1).log();
  EXPECT_GT(share(surprises(fit_tail(values, {.share = 0.1}), restless) > 2), 0.04);
  EXPECT_LT(share(surprises(fit_tail(values, {.share = 0.1, .runs = 8}), restless) > 2), 0.01);
}

TEST(Suspects, AreAFarClusterButNotAHeavyTail) {
  EXPECT_LT(share(suspects_among(uniforms(2000, 0).pow(-0.5))), 0.002);
  const auto found = suspects_among(at::cat({1 + normals(1940, 0).abs(), 30 + normals(60, 1)}));
  EXPECT_EQ(share(found.slice(0, 1940)), 1);
  EXPECT_LT(share(found.slice(0, 0, 1940)), 0.002);
}

}  // namespace

}  // namespace ergon::test
