#include "tests/support/program.hpp"

namespace ergon::test {
namespace {

/// A fifth of them lie round (−6, −6), and the others round (6, 6).
Tensor two_clusters() {
  const auto rows = at::randn({4000, 2}, seeded_generator(0), at::kDouble);
  return rows + 6 - 12 * (at::arange(4000) % 5 == 0).unsqueeze(1);
}

TEST(Tempering, TeachesAPlainNetworkTheWeightsOfModes) {
  const TrainOptions options{
      .potential = "mlp", .hidden = {32, 32}, .sampler = "tempered", .steps = 700};
  const auto [model, summary] = train(two_clusters(), options);
  EXPECT_NEAR(scalar((model.sample(20000).sum(1) < 0).mean(at::kDouble)), 0.2, 0.03);
  const auto second = summary.chains.tempered_log_z.value_or(Estimate{.value = NAN});
  EXPECT_NEAR(second.value, summary.log_z.value, 4 * (second.error + summary.log_z.error));
  EXPECT_TRUE(summary.chains.mixed);
}

TEST(Tempering, ResumesWithItsLadderAndMovesLevels) {
  const Scratch folder;
  const auto clusters = two_clusters().slice(0, 0, 400);
  const auto rows = at::cat({clusters, clusters.slice(1, 0, 1) > 6}, 1);
  TrainOptions options{.hidden = {8},
                       .sampler = "tempered",
                       .batch = 32,
                       .steps = 40,
                       .levels = {{}, {}, {"low", "high"}}};
  std::vector<double> step_sizes;
  std::int64_t last_step = 40;
  options.progress = [&](const Progress& progress) {
    if (progress.check && progress.done == 40) step_sizes.push_back(progress.check->step_size);
    return progress.stage != "training" || progress.done < last_step;
  };
  std::ignore = train(rows, options);
  options.checkpoint = folder / "run";
  options.resume = true;
  for (const std::int64_t step : {25, 40}) {
    last_step = step;
    std::ignore = train(rows, options);
  }
  ASSERT_EQ(step_sizes.size(), 2);
  EXPECT_EQ(step_sizes[0], step_sizes[1]);
}

TEST(Tempering, WeighsAPosteriorsModes) {
  // The square hides the sign, and is too sharp for a jump from the prior.
  const auto prior = train(two_clusters(), {.steps = 0}).model;
  const InverseProblem problem{.observed = at::full({1, 2}, 36.0, at::kDouble),
                               .forward = [](const Tensor& x) { return x.square(); },
                               .noise = 0.3};
  const auto solution =
      solve(prior, problem, {.posterior = true, .sampler = "tempered", .draws = 200});
  const auto densities = prior.log_prob(at::tensor({-6.0, -6.0, 6.0, 6.0}).view({2, 2})).softmax(0);
  EXPECT_NEAR(scalar((solution.draws < 0).mean(at::kDouble)), scalar(densities[0]), 0.1);
  EXPECT_THAT(solution.chains.swap_rates, Not(IsEmpty()));
}

using SamplerFlag = ProgramTest;

TEST_F(SamplerFlag, IsSuggestedAndThenReported) {
  ASSERT_EQ(shell("ergon toy grid -n 3000 -o d.csv").status, 0);
  EXPECT_THAT(shell("ergon train d.csv -o m.pt --potential mixture --jumps 0 --steps 20").out,
              HasSubstr("--sampler tempered"));
  const auto drawn = shell("ergon sample m.pt -n 300 -o s.csv --sampler tempered --json").json();
  EXPECT_EQ(drawn["rows"], 300);
  EXPECT_EQ(drawn["chains"]["mixed"], true);
  EXPECT_GT(drawn["chains"]["swap_rates"].size(), 1);
  EXPECT_THAT(complaint("ergon sample m.pt -o s.csv --sampler nuts --given x=0"),
              HasSubstr("whole rows"));

  ASSERT_EQ(shell("ergon fit gaussian d.csv -o g.pt && head -4 d.csv > few.csv").status, 0);
  const auto chains = shell(
                          "ergon solve g.pt few.csv --noise 0.5 --posterior --sampler nuts --draws "
                          "400 -o x.csv --json")
                          .json()["chains"];
  EXPECT_EQ(chains["divergences"], 0);
  EXPECT_LT(chains["rank_r_hat"], 1.03);
  EXPECT_GT(chains["bulk_effective_sample_size"], 400);
  EXPECT_GT(chains["tail_effective_sample_size"], 400);
}

TEST(Jumps, TeachAPlainNetworkTheWeightsOfModesByDefault) {
  const auto model =
      train(two_clusters(), {.potential = "mlp", .hidden = {32, 32}, .steps = 2000}).model;
  EXPECT_NEAR(scalar((model.sample(20000).sum(1) < 0).mean(at::kDouble)), 0.2, 0.03);
}

}  // namespace
}  // namespace ergon::test
