#include "ergon/image.hpp"
#include "ergon/solve.hpp"
#include "image/image_set.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

/// Of 8 by 8: a bar, which stands upright in the first quarter of them and lies flat in the rest.
Tensor bars(std::int64_t count, std::uint64_t seed) {
  auto generator = seeded_generator(seed);
  const auto places = at::randint(2, 5, {count, 1, 1, 1}, generator);
  const auto is_lit = (at::arange(8) >= places) & (at::arange(8) < places + 2);
  const auto upright = 0.1 + is_lit * (0.6 + 0.2 * at::rand({count, 1, 1, 1}, generator)) +
                       0.02 * at::randn({count, 1, 8, 8}, generator);
  return at::cat({upright.slice(0, 0, count / 4), upright.slice(0, count / 4).mT()});
}

std::vector<std::string> ways(std::size_t count) {
  std::vector<std::string> labels(count, "flat");
  std::fill_n(labels.begin(), count / 4, "upright");
  return labels;
}

/// The share that are plainly upright bars.
double upright_share(const Tensor& images) {
  return scalar((images.mean(2).std({1, 2}) > 3 * images.mean(3).std({1, 2})).mean(at::kDouble));
}

const ImagePrior& bar_prior() {
  static const auto prior =
      train_on_images(bars(2000, 1).unbind(), {.batch = 32, .steps = 500, .labels = ways(2000)});
  return prior;
}

/// Smooth Gaussian images about a ramp, and their covariance.
std::pair<Tensor, Tensor> smooth_images(std::int64_t count) {
  const auto places = at::cartesian_prod({at::arange(8.0), at::arange(8.0)});
  const auto covariance = 0.005 * (-at::cdist(places, places) / 2).exp();
  const auto rows = gaussian_rows(at::linspace(0.4, 0.6, 64, at::kDouble), covariance, count);
  return {rows.to(at::kFloat).view({-1, 1, 8, 8}), covariance};
}

TEST(NoiseLevels, AnUntrainedEnergyDrawsAndCompletesAsItsGaussian) {
  const auto [images, covariance] = smooth_images(20000);
  const auto prior = train_on_images(images.unbind(), {.steps = 0});
  const auto draws = prior.sample(1500).flatten(1);
  EXPECT_TRUE(near(draws.mean(0), images.flatten(1).mean(0), 0.01));
  EXPECT_TRUE(near(draws.t().cov() / 0.005, covariance / 0.005, 0.15));

  const auto observed = images[0].clone();
  observed.slice(1, 4).fill_(NAN);
  const auto precision = covariance.inverse();
  const auto gains = (~observed.isnan()).flatten() / 4e-4;
  const auto exact = (precision + gains.diag()).inverse();
  const auto mean =
      exact.mv(precision.mv(at::linspace(0.4, 0.6, 64)) + gains * observed.flatten().nan_to_num(0));
  const auto solution =
      solve(prior, {.observed = observed, .noise = 0.02}, {.posterior = true, .draws = 100});
  const auto deviations = exact.diag().sqrt();
  EXPECT_LT(scalar(((solution.estimate.flatten() - mean) / deviations).square().mean().sqrt()),
            0.2);
  EXPECT_TRUE(
      near((solution.deviation.flatten() / deviations).view({2, -1}).mean(1), at::ones({2}), 0.08));
}

TEST(NoiseLevels, DrawsEachClassAndAsOftenAsItOccurs) {
  const auto& prior = bar_prior();
  EXPECT_THAT(prior.labels(), ElementsAre("flat", "upright"));
  EXPECT_GT(upright_share(prior.sample(100, 0, "upright")), 0.9);
  EXPECT_GT(upright_share(prior.sample(100, 0, "flat").mT()), 0.9);
  EXPECT_NEAR(upright_share(prior.sample(600)), 0.25, 0.08);
  EXPECT_THAT(refusal([&] { std::ignore = prior.sample(1, 0, "round"); }),
              HasSubstr("The model knows"));
}

TEST(NoiseLevels, WarnsOfLabelsThatAreNotTheImages) {
  EXPECT_THAT(bar_prior().summary().notices,
              testing::Not(testing::Contains(HasSubstr("look no different"))));
  TrainOptions options{.steps = 0};
  for (int i = 0; i < 400; ++i) options.labels.push_back(std::to_string(i % 20));
  EXPECT_THAT(
      train_on_images(
          bars(400, 1).index_select(0, at::randperm(400, seeded_generator(0), at::kLong)).unbind(),
          options)
          .summary()
          .notices,
      testing::Contains(HasSubstr("look no different")));
}

TEST(NoiseLevels, FindsPlainAndBusyImagesStrangeAndSaysWhere) {
  const auto& prior = bar_prior();
  const auto usual = bars(400, 2);
  EXPECT_NEAR(scalar((prior.p_value(usual) < 0.1).mean(at::kDouble)), 0.1, 0.09);
  auto spotted = usual.slice(0, 0, 1).clone();
  spotted[0][0][7][7] = 1;
  const auto strange = at::cat(
      {at::full_like(spotted, 0.1), at::rand(spotted.sizes(), seeded_generator(0)), spotted});
  EXPECT_GT(scalar(prior.anomaly(strange).min()), 2);
  EXPECT_THAT(prior.anomaly_map(spotted).argmax().item<int>(), testing::AnyOf(54, 55, 62, 63));
}

TEST(NoiseLevels, CompletesABarFromItsEnd) {
  const auto clean = bars(4, 3)[0];
  const auto observed = clean.clone();
  observed.slice(1, 3).fill_(NAN);
  const auto solution = solve(bar_prior(), {.observed = observed, .noise = 0.02});
  EXPECT_LT(scalar((solution.estimate - clean).square().mean().sqrt()), 0.06);
  EXPECT_FALSE(solution.deviation.defined());
  EXPECT_THAT(refusal([] {
                std::ignore = solve(bar_prior(), {.observed = at::zeros({1, 9, 8}), .noise = 0.1});
              }),
              HasSubstr("whole images of 8 by 8"));
}

TEST(NoiseLevels, TheVerdictSeesSamplesThatAreNotLikeTheImages) {
  const auto checks = train_on_images(bars(2000, 1).unbind(), {.steps = 0}).summary().checks;
  ASSERT_EQ(checks.size(), 2);
  EXPECT_THAT(checks[0].warning, HasSubstr("easy to tell from real images"));
  EXPECT_EQ(checks[1].warning, "");
  const auto images = smooth_images(2000).first;
  EXPECT_EQ(train_on_images(images.unbind(), {.steps = 0}).summary().checks.at(0).warning, "");
}

TEST(NoiseLevels, TheVerdictSeesSpecklesOfColour) {
  // A Gaussian draws each part's mean colour well, but cannot keep an image to one hue.
  auto generator = seeded_generator(2);
  const auto hues = at::rand({1000, 3, 1, 1}, generator);
  const auto images = hues * (at::rand({1000, 1, 16, 16}, generator) < 0.5);
  const auto prior = train_on_images(images.unbind(), {.potential = "multiscale", .steps = 0});
  EXPECT_GT(prior.summary().checks.at(0).value, 0.95);
}

TEST(NoiseLevels, NoAxisGivesAnUnusualImageAway) {
  const auto images = bars(220, 1);
  const auto unusual = at::rand({64}, seeded_generator(0));
  images[0].copy_(unusual.view({1, 8, 8}));
  const auto axes = train_on_images(images.unbind(), {.steps = 0})
                        .stored()
                        .tensors()
                        .at("potential.gaussian.axes");
  const auto offset = unusual - images.mean(0).flatten();
  EXPECT_LT(scalar(axes.t().mv(offset).square().sum() / offset.square().sum()), 0.85);
}

TEST(NoiseLevels, IsTheDefaultOnlyForSmallImagesOfOneKind) {
  EXPECT_TRUE(are_of_one_kind(bars(400, 0).unbind()));
  EXPECT_FALSE(are_of_one_kind(bars(40, 0).unbind()));
  EXPECT_FALSE(are_of_one_kind(at::rand({400, 1, 16, 16}, seeded_generator(0)).unbind()));
  const auto fault = [](const TrainOptions& options) {
    return refusal([&] { std::ignore = train_on_images(bars(400, 0).unbind(), options); });
  };
  EXPECT_THAT(fault({.labels = ways(399)}), HasSubstr("399 `labels`, but 400 images"));
  EXPECT_THAT(fault({.potential = "pooled", .labels = ways(400)}), HasSubstr("no other potential"));
  EXPECT_THAT(fault({.potential = "multiscale", .sampler = "hmc"}),
              HasSubstr("`sampler` has no use"));
}

TEST(NoiseLevels, ResumesAmongItsChainsLoadsAndContinues) {
  const Scratch folder;
  const auto images = bars(200, 1);
  TrainOptions options{.batch = 8, .steps = 10};
  const auto whole = train_on_images(images.unbind(), options);
  options.checkpoint = folder / "run";
  options.progress = [](const Progress& progress) {
    return progress.stage != "training" || progress.done < 9;
  };
  EXPECT_EQ(train_on_images(images.unbind(), options).summary().stop_reason,
            StopReason::interrupted);
  options.progress = nullptr;
  options.resume = true;
  train_on_images(images.unbind(), options).save(folder / "m.pt");
  const auto loaded = ImagePrior::load(folder / "m.pt");
  EXPECT_TRUE(near(loaded.energy(images), whole.energy(images), 0));
  EXPECT_TRUE(near(loaded.sample(3), whole.sample(3), 0));
  const auto continued =
      train_on_images(bars(50, 2).unbind(), {.steps = 0, .init = folder / "m.pt"});
  EXPECT_TRUE(near(continued.energy(images), whole.energy(images), 0));
}

/// Two convolutions, with nothing to keep its energy from falling for ever.
struct PlainNetwork final : Potential {
  Tensor forward(const Tensor& x) override {
    return at::conv2d(at::conv2d(x, first, {}, 1, 1).relu(), second, {}, 2, 1)
        .relu()
        .flatten(1)
        .mv(last);
  }

  Generator generator = seeded_generator(0);
  Tensor first = register_parameter("first", 0.2 * at::randn({16, 1, 3, 3}, generator));
  Tensor second = register_parameter("second", 0.05 * at::randn({16, 16, 3, 3}, generator));
  Tensor last = register_parameter("last", 0.05 * at::randn({256}, generator));
};

TEST(NoiseLevels, APlainNetworkOfOnesOwnLearnsToDraw) {
  std::vector<Check> checks;
  const auto keep = [&](const Progress& progress) {
    if (progress.check) checks.push_back(*progress.check);
    return true;
  };
  const auto prior = train_on_images(bars(2000, 1).unbind(), std::make_shared<PlainNetwork>(),
                                     {.steps = 2400, .progress = keep});
  const auto draws = prior.sample(1500);
  EXPECT_GT(upright_share(draws) + upright_share(draws.mT()), 0.8);
  EXPECT_NEAR(checks.back().data_energy.value_or(NAN), checks.back().sample_energy.value_or(NAN),
              3);
}

TEST(ImageTraining, KeepsAPlainNetworkOnCropsFromRunningAway) {
  const auto images = bars(40, 1);
  const auto prior = train_on_images(images.unbind(), std::make_shared<PlainNetwork>(),
                                     {.learning_rate = 0.01, .steps = 100});
  EXPECT_LT(scalar(prior.sample(8).abs().max()), 4);
  EXPECT_LT(scalar(prior.energy(images).mean()), scalar(prior.energy(8 * images).mean()));
}

}  // namespace
}  // namespace ergon::test
