#include "ergon/train.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

/// A Gaussian potential has to move from N(0, I) to the rows' own moments.
void expect_gaussian(TrainOptions options, double added_variance) {
  const auto rows =
      gaussian_rows(at::tensor({0.5, -0.3}), at::tensor({0.6, 0.3, 0.3, 1.5}).view({2, 2}), 20000);
  options.potential = "gaussian";
  options.preprocess = "none";
  options.steps = 700;
  const auto model = train(rows, options).model;
  const auto points = at::eye(2, at::kDouble);
  const auto precision = (rows.t().cov() + added_variance * points).inverse();
  EXPECT_TRUE(near(model.score(points), (rows.mean(0) - points).mm(precision), 0.08))
      << options.objective.value_or("") << options.sampler.value_or("");
}

TEST(Objectives, EachRecoversAGaussian) {
  for (const auto* objective : {"cd", "score-matching", "sliced"})
    expect_gaussian({.objective = objective}, 0);
  expect_gaussian({.objective = "denoising", .noise = 0.15}, 0.15 * 0.15);
  for (const auto* sampler : {"hmc", "underdamped"})
    expect_gaussian({.sampler = sampler, .chain_steps = 3}, 0);
}

}  // namespace
}  // namespace ergon::test
