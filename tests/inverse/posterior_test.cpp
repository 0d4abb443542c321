#include <torch/csrc/autograd/autograd.h>

#include "ergon/solve.hpp"
#include "inverse/operators.hpp"
#include "optimise/minimiser.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

Tensor as_reals(const Tensor& values) {
  return values.is_complex() ? at::view_as_real(values) : values;
}

/// With the lowest frequencies, as any scan has.
Tensor some_rows(std::int64_t side, Generator& generator) {
  const auto is_low = at::fft_fftfreq(side).abs() * side < 1.5;
  return (is_low | (at::rand({side}, generator) < 0.2))
      .unsqueeze(1)
      .expand({side, side})
      .to(at::kFloat);
}

TEST(Operators, GradientsAreTheirAdjoints) {
  auto generator = seeded_generator(0);
  for (const auto& forward :
       {make_radon(7, 23), make_radon(4, 9), make_fourier(at::rand({13, 16}, generator))}) {
    const auto x = at::randn({2, 3, 13, 16}, generator).requires_grad_();
    const auto other = at::randn(x.sizes(), generator);
    const auto result = as_reals(forward(x));
    const auto y = at::randn(result.sizes(), generator);
    const auto back = torch::autograd::grad({result}, {x}, {y})[0];
    EXPECT_NEAR(scalar((as_reals(forward(other)) * y).sum()), scalar((other * back).sum()), 2e-3);
  }
}

TEST(Operators, RadonSumsColumnsAndThenRows) {
  const auto x = at::rand({1, 1, 9, 9}, seeded_generator(0));
  const auto sinogram = make_radon(2, 9)(x).squeeze();
  EXPECT_TRUE(near(sinogram.select(1, 0), x.squeeze().sum(0), 1e-5));
  EXPECT_TRUE(near(sinogram.select(1, 1), x.squeeze().sum(1).flip(0), 1e-5));
}

TEST(ImagePosterior, IsExactForAGaussianPriorThroughEachOperator) {
  constexpr std::int64_t kSide = 12;
  auto generator = seeded_generator(0);
  const auto prior = ImagePrior::fixed("tikhonov");
  const auto basis = at::eye(kSide * kSide).view({-1, 1, kSide, kSide});
  const auto clean =
      at::rand({1, 1, 3, 3}, generator).repeat_interleave(4, 2).repeat_interleave(4, 3);
  for (const auto& [name, forward, noise] : std::vector<std::tuple<std::string, Operator, double>>{
           {"identity", [](const Tensor& x) { return x + 0; }, 0.1},
           {"mask", make_mask(at::rand({kSide, kSide}, generator) < 0.3), 0.01},
           {"blur", make_blur(gaussian_kernel(1, /*is_flat=*/false), "reflect"), 0.01},
           {"downsample", make_downsampling(3), 0.01},
           {"matrix", make_matrix(at::randn({40, kSide * kSide}, generator) / kSide), 0.02},
           {"fourier", make_fourier(some_rows(kSide, generator)), 0.01},
           {"radon", make_radon(4, 17), 0.05}}) {
    const auto exact = forward(clean)[0];
    const auto observed = exact + noise * at::randn(exact.sizes(), generator, exact.options());
    const auto matrix = as_reals(forward(basis)).flatten(1).to(at::kDouble) / noise;
    const auto covariance = (matrix.mm(matrix.t()) - prior.score(basis).flatten(1)).inverse();
    const auto mean =
        covariance.mv(matrix.mv(as_reals(observed).flatten().to(at::kDouble) / noise));
    const auto deviations = covariance.diag().sqrt();

    const auto solution = solve(
        prior, {.observed = observed, .forward = forward, .noise = noise, .shape = {kSide, kSide}},
        {.posterior = true, .draws = 200, .seed = shifted_seed(0)});
    EXPECT_TRUE(near((solution.estimate.flatten() - mean) / deviations, 0 * mean, 0.1)) << name;
    const auto ratios = solution.deviation.flatten() / deviations;
    EXPECT_NEAR(scalar(ratios.mean()), 1, 0.05) << name;
    EXPECT_TRUE(near(ratios, at::ones_like(ratios), 0.2)) << name;
  }
}

TEST(ImagePosterior, StaysNearTheMapWhereTheOperatorSeesLittle) {
  auto generator = seeded_generator(0);
  const auto scenes =
      at::rand({21, 1, 4, 4}, generator).repeat_interleave(8, 2).repeat_interleave(8, 3);
  const auto prior = train_on_images(scenes.slice(0, 1).unbind(), {.crop = 16, .steps = 5});
  const auto forward = make_fourier(some_rows(32, generator));
  const InverseProblem problem{
      .observed = forward(scenes.slice(0, 0, 1))[0] +
                  0.01 * at::randn({1, 32, 32}, generator, at::kComplexFloat),
      .forward = forward,
      .noise = 0.01};
  // So brief a training leaves the posterior too wide, and the mean of its draws a little noisy.
  EXPECT_GT(psnr(solve(prior, problem, {.posterior = true}).estimate, scenes[0]),
            psnr(solve(prior, problem).estimate, scenes[0]) - 2);
}

TEST(ImagePosterior, StopsWithinADrawWhenAsked) {
  int asked = 0;
  const auto stop = [&](const Progress& progress) {
    return progress.stage != "sampling" || ++asked < 2;
  };
  const auto solution =
      solve(ImagePrior::fixed("tv"), {.observed = at::full({1, 8, 8}, 0.5), .noise = 0.1},
            {.posterior = true, .progress = stop});
  EXPECT_EQ(asked, 2);
  EXPECT_EQ(solution.stop_reason, StopReason::interrupted);
  EXPECT_TRUE(near(solution.estimate, at::full({1, 8, 8}, 0.5), 0.01));
}

TEST(PoissonNoise, TheMapBalancesTheLikelihoodAndThePrior) {
  auto generator = seeded_generator(0);
  const auto counts = at::poisson(at::full({1, 16, 16}, 1.5), generator);
  const auto prior = ImagePrior::fixed("tikhonov");
  for (const auto& observed : {counts, counts / 5}) {
    const auto solution = solve(prior, {.observed = observed, .peak = 5}, {.prior_weight = 3});
    EXPECT_NEAR(scalar((counts / solution.estimate).mean()), 5, 0.1);
    const auto slopes = 5 - counts / solution.estimate;
    EXPECT_LT(scalar((slopes - 3 * prior.score(solution.estimate.unsqueeze(0))[0]).std()),
              0.1 * scalar(slopes.std()));
  }
  const auto fault = [&](const Tensor& observed) {
    return refusal([&] { std::ignore = solve(prior, {.observed = observed, .peak = 5}); });
  };
  EXPECT_THAT(fault(counts - 1), HasSubstr("negative count, -1"));
  EXPECT_THAT(fault(counts + 0.123), HasSubstr("not whole numbers"));
  EXPECT_THAT(fault(counts + 200), HasSubstr("times the peak"));
}

TEST(Solve, DoesNotSnapToAValueThatRepeats) {
  auto generator = seeded_generator(0);
  const auto rows = at::randn({3000, 2}, generator, at::kDouble).mul(100).round() / 100;
  rows.slice(0, 0, 3000, 12).select(1, 0).fill_(0.5);
  const auto prior = train(rows, {.steps = 0}).model;
  const auto observed =
      at::stack({at::linspace(-1, 2, 60, at::kDouble), at::zeros({60}, at::kDouble)}, 1);
  const auto solution = solve(prior, {.observed = observed, .noise = 0.5});
  // But for that value, the answer would be 0.8 of the observation.
  EXPECT_LT(scalar((solution.estimate - 0.8 * observed).select(1, 0).square().mean().sqrt()), 0.2);
  EXPECT_EQ(solution.stop_reason, StopReason::converged);
}

}  // namespace
}  // namespace ergon::test
