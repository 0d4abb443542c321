#include "ergon/solve.hpp"

#include "ergon/fit.hpp"
#include "image/model.hpp"
#include "inverse/operators.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

/// A correlated Gaussian prior in three dimensions, seen through two correlated measurements.
struct LinearCase {
  Tensor rows =
      gaussian_rows(at::tensor({1.0, -20.0, 0.5}),
                    at::tensor({2.0, 3.0, 0.1, 3.0, 25.0, -1.0, 0.1, -1.0, 0.3}).view({3, 3}), 500);
  Model prior = fit(rows, {.family = "gaussian"}).model;
  Tensor matrix = at::tensor({1.0, 0.5, 0.0, 0.0, 0.2, 3.0}).view({2, 3});
  InverseProblem problem{.observed = at::tensor({-8.0, -2.0}).view({1, 2}),
                         .forward = make_matrix(matrix),
                         .covariance = at::tensor({0.01, 0.02, 0.02, 0.25}).view({2, 2})};
  Tensor precision = rows.t().cov(0).inverse();
  Tensor covariance =
      (matrix.t().mm(problem.covariance.inverse()).mm(matrix) + precision).inverse();
  Tensor mean = covariance.mv(matrix.t().mm(problem.covariance.inverse()).mv(problem.observed[0]) +
                              precision.mv(rows.mean(0)));
};

TEST(Solve, FindsAGaussianPriorsMapByEitherMethod) {
  const LinearCase linear;
  const auto quick = solve(linear.prior, linear.problem);
  EXPECT_TRUE(near(quick.estimate[0], linear.mean, 1e-6));
  EXPECT_EQ(quick.stop_reason, StopReason::converged);
  EXPECT_EQ(solve(linear.prior, linear.problem, {.method = "gradient", .steps = 50}).stop_reason,
            StopReason::step_limit);
  EXPECT_TRUE(
      near(solve(linear.prior, linear.problem, {.method = "gradient", .steps = 30000}).estimate[0],
           linear.mean, 1e-4));
}

TEST(Solve, StopsWithinAnEvaluationWhenAsked) {
  const LinearCase linear;
  int calls = 0;
  auto problem = linear.problem;
  problem.forward = [&](const Tensor& x) {
    ++calls;
    return linear.problem.forward(x);
  };
  // In the search for the MAP, and then in the chains' warm-up.
  for (const int last : {8, 200}) {
    calls = 0;
    const auto go_on = [&](const Progress&) { return calls < last; };
    EXPECT_THROW((void)solve(linear.prior, problem, {.posterior = true, .progress = go_on}), Error);
    EXPECT_EQ(calls, last);
  }
}

TEST(Solve, DrawsAGaussianPosterior) {
  const LinearCase linear;
  const auto whitening = at::linalg_cholesky(linear.covariance).inverse().t();
  for (const auto* sampler : {"hmc", "underdamped", "mala"}) {
    const auto solution =
        solve(linear.prior, linear.problem, {.posterior = true, .sampler = sampler, .draws = 250});
    const auto white = (solution.draws.squeeze(1) - linear.mean).mm(whitening);
    EXPECT_TRUE(near(white.mean(0), at::zeros({3}), 0.07)) << sampler;
    EXPECT_TRUE(near(white.t().cov(), at::eye(3), 0.07)) << sampler;
    EXPECT_TRUE(near((solution.high - solution.low)[0] / linear.covariance.diag().sqrt(),
                     at::full({3}, 3.29), 0.05))
        << sampler;
    EXPECT_TRUE(solution.chains.mixed);
  }
}

TEST(Solve, MatchesQuadratureForANonlinearOperator) {
  const auto& prior = moons_model();
  const Operator forward = [](const Tensor& x) {
    return (x.select(1, 0).square() + x.select(1, 1).sin()).unsqueeze(1);
  };
  const InverseProblem problem{.observed = at::full({1, 1}, 1.0), .forward = forward, .noise = 0.2};
  const auto axis = at::linspace(-3, 3, 501, at::kDouble);
  const auto grid = at::cartesian_prod({axis, axis});
  const auto energies = prior.energy(grid) + ((forward(grid).flatten() - 1) / 0.2).square() / 2;
  const auto shares = (-energies).softmax(0);
  const auto mean = grid.t().mv(shares);

  const auto map = solve(prior, problem);
  EXPECT_LE(map.objective, scalar(energies.min()));
  // Two modes may tie to within the grid's error, so look in the one that it chose.
  const auto is_far = (grid - map.estimate).norm(2, 1) > 0.3;
  EXPECT_TRUE(near(map.estimate[0], grid[energies.masked_fill(is_far, INFINITY).argmin()], 0.02));
  EXPECT_NEAR(map.objective, scalar(energies.min()), 0.02);
  const auto posterior = solve(prior, problem, {.posterior = true, .draws = 400});
  EXPECT_TRUE(near(posterior.estimate[0], mean, 0.05));
  EXPECT_TRUE(near(posterior.draws.squeeze(1).t().cov(),
                   (grid - mean).t().mul(shares).mm(grid - mean), 0.04));
}

TEST(Solve, IntervalsCoverAsOftenAsTheyClaim) {
  const auto x = moons_model().sample(384, 5);
  auto generator = seeded_generator(1);
  const auto forward = make_matrix(at::tensor({1.0, 0.5}).view({1, 2}));
  const auto solution = solve(moons_model(),
                              {.observed = forward(x) + 0.2 * at::randn({384, 1}, generator),
                               .forward = forward,
                               .noise = 0.2},
                              {.posterior = true, .draws = 20});
  EXPECT_NEAR(scalar(((solution.low < x) & (x < solution.high)).to(at::kDouble).mean()), 0.9, 0.04);
}

TEST(Solve, TakesADeviationForEachValueAndSkipsGaps) {
  const LinearCase linear;
  const auto gains = at::tensor({100.0, 0.0, 0.25});
  const auto solution =
      solve(linear.prior, {.observed = at::tensor({2.0, std::nan(""), 1.0}).view({1, 3}),
                           .deviations = at::tensor({0.1, 1.0, 2.0})});
  const auto expected =
      (gains.diag() + linear.precision)
          .inverse()
          .mv(gains * at::tensor({2.0, 0.0, 1.0}) + linear.precision.mv(linear.rows.mean(0)));
  EXPECT_TRUE(near(solution.estimate[0], expected, 1e-6));
}

TEST(Solve, MatchesTikhonovsClosedFormOnAnImage) {
  const auto prior = ImagePrior::fixed("tikhonov");
  const auto forward = make_downsampling(2);
  const auto basis = at::eye(64).view({64, 1, 8, 8});
  const auto matrix = forward(basis).flatten(1).t() / 0.05;
  auto generator = seeded_generator(0);
  const auto observed = at::rand({1, 4, 4}, generator);
  const auto covariance = (matrix.t().mm(matrix) - prior.score(basis).flatten(1)).inverse();
  const auto mean = covariance.mv(matrix.t().mv(observed.flatten() / 0.05));

  const InverseProblem problem{
      .observed = observed, .forward = forward, .noise = 0.05, .shape = {8, 8}};
  EXPECT_TRUE(near(solve(prior, problem, {.prior_weight = 1}).estimate.flatten(), mean, 1e-3));
  const auto posterior = solve(prior, problem, {.posterior = true, .draws = 150});
  EXPECT_TRUE(near(posterior.estimate.flatten(), mean, 0.015));
  EXPECT_NEAR(scalar((posterior.deviation.flatten().square() / covariance.diag()).mean()), 1, 0.08);
}

TEST(Solve, SaysWhatDoesNotFit) {
  const auto prior = ImagePrior::fixed("tv");
  const auto image = at::full({1, 8, 10}, 0.5);
  const auto fault = [&](const InverseProblem& problem) {
    return refusal([&] { std::ignore = solve(prior, problem); });
  };
  EXPECT_THAT(fault({.observed = image, .forward = make_downsampling(2), .noise = 0.1}),
              AllOf(HasSubstr("[1, 4, 5]"), HasSubstr("[1, 8, 10]")));
  EXPECT_THAT(fault({.observed = image, .forward = make_mask(at::ones({10, 8})), .noise = 0.1}),
              AllOf(HasSubstr("[10, 8]"), HasSubstr("[1, 8, 10]")));
  EXPECT_THAT(fault({.observed = image, .noise = 0}), HasSubstr("above 0"));
  EXPECT_THAT(fault({.observed = image, .noise = 25}), HasSubstr("out of 255, give 0.09804"));
  EXPECT_THAT(fault({.observed = 255 * image, .noise = 0.1}), HasSubstr("Divide it"));
  EXPECT_THAT(fault({.observed = image, .covariance = -at::eye(80)}),
              HasSubstr("positive definite"));
  EXPECT_THAT(
      fault(
          {.observed = image, .forward = [](const Tensor& x) { return x.detach(); }, .noise = 0.1}),
      HasSubstr("differentiable"));
}

TEST(Operators, BlurIsAConvolutionAtEachBoundary) {
  const auto row = at::tensor({1.0, 2.0, 4.0, 8.0}).view({1, 4});
  const auto kernel = at::tensor({1.0, 0.0, 10.0}).view({1, 3});
  EXPECT_TRUE(near(make_blur(kernel, "valid")(row)[0], at::tensor({14.0, 28.0}), 1e-12));
  EXPECT_TRUE(near(make_blur(kernel, "zero")(row)[0], at::tensor({2.0, 14.0, 28.0, 40.0}), 1e-12));
  EXPECT_TRUE(
      near(make_blur(kernel, "reflect")(row)[0], at::tensor({12.0, 14.0, 28.0, 48.0}), 1e-12));
  EXPECT_TRUE(
      near(make_blur(kernel, "circular")(row)[0], at::tensor({82.0, 14.0, 28.0, 41.0}), 1e-12));

  auto generator = seeded_generator(0);
  const auto image = at::rand({2, 1, 37, 19}, generator);
  const auto taps = at::rand({5, 3}, generator);
  EXPECT_TRUE(near(make_blur(taps, "zero")(image),
                   at::conv2d(image, taps.flip({0, 1}).view({1, 1, 5, 3}), {}, 1, "same"), 1e-5));
}

}  // namespace
}  // namespace ergon::test
