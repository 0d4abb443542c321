#include "ergon/image.hpp"
#include "ergon/solve.hpp"
#include "ergon/train.hpp"
#include "inference/minimiser.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

/// A Gaussian potential has to move from N(0, I) to the rows' own moments.
void expect_gaussian(TrainOptions options, double added_variance) {
  const auto rows =
      gaussian_rows(at::tensor({0.5, -0.3}), at::tensor({0.6, 0.3, 0.3, 1.5}).view({2, 2}), 4000);
  options.potential = "gaussian";
  options.preprocess = "none";
  options.steps = 500;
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

/// Flat rectangles.
std::vector<Tensor> blocks(std::int64_t count, std::uint64_t seed) {
  auto generator = seeded_generator(seed);
  return at::rand({count, 1, 4, 4}, generator)
      .repeat_interleave(6, 2)
      .repeat_interleave(6, 3)
      .unbind();
}

TEST(ImageTraining, EachObjectiveGivesAPriorThatDenoises) {
  const auto clean = blocks(1, 9)[0];
  auto generator = seeded_generator(0);
  const auto noisy = clean + 0.1 * at::randn(clean.sizes(), generator);
  for (const auto* objective :
       {"map", "contrastive", "cd", "denoising", "sliced", "score-matching"}) {
    const auto prior =
        train_on_images(blocks(20, 1), {.objective = objective, .crop = 8, .steps = 10});
    EXPECT_GT(psnr(solve(prior, {.observed = noisy, .noise = 0.1}).estimate, clean),
              psnr(noisy, clean) + 2)
        << objective;
    EXPECT_LT(scalar(prior.energy(clean.unsqueeze(0))), scalar(prior.energy(noisy.unsqueeze(0))));
  }
}

TEST(ImageTraining, TheMapObjectiveImprovesTheMap) {
  const auto psnr_after = [](std::int64_t steps) {
    return train_on_images(blocks(40, 1), {.crop = 16, .steps = steps})
        .summary()
        .denoising.value_or(Denoising())
        .psnr;
  };
  EXPECT_GT(psnr_after(120), psnr_after(0) + 1);
}

TEST(ImageTraining, ResumesToTheSameWeightsAndLoadsThem) {
  const Scratch folder;
  const auto images = blocks(20, 1);
  TrainOptions options{.potential = "conv", .crop = 8, .chain_steps = 2, .steps = 6};
  const auto whole = train_on_images(images, options);
  options.checkpoint = folder / "run";
  options.progress = [](const Progress& progress) {
    return progress.stage != "training" || progress.done < 3;
  };
  EXPECT_EQ(train_on_images(images, options).summary().stop_reason, StopReason::interrupted);
  options.progress = nullptr;
  options.resume = true;
  EXPECT_THAT(
      refusal([&] { std::ignore = train_on_images(at::stack(images).flip(2).unbind(), options); }),
      HasSubstr("has changed"));
  train_on_images(images, options).save(folder / "m.pt");
  const auto x = at::stack(images);
  EXPECT_TRUE(near(ImagePrior::load(folder / "m.pt").energy(x), whole.energy(x), 0));
}

}  // namespace
}  // namespace ergon::test
