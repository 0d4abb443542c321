#include "ergon/image.hpp"
#include "ergon/solve.hpp"
#include "optimise/minimiser.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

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
