#include <ATen/Parallel.h>

#include <nlohmann/json.hpp>

#include "io/toy.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

/// The divergence of the model from the toy's true density, in nats.
double shortfall(const Model& model, std::string_view toy) {
  const auto x = toy_rows(toy, 5000, 99);
  return scalar((io::find_toy(toy).log_density(x) - model.log_prob(x)).mean());
}

TEST(Train, RecoversACovarianceFromAnIdentityPrecision) {
  const auto covariance = at::tensor({2.0, 1.1, -0.4, 1.1, 1.0, 0.0, -0.4, 0.0, 0.6}).view({3, 3});
  const auto mean = at::tensor({0.5, -1.0, 0.0});
  const auto rows = gaussian_rows(mean, covariance, 20000);
  const auto fitted = [&](std::int64_t steps) {
    const auto model =
        train(rows, {.potential = "gaussian", .preprocess = "none", .steps = steps}).model;
    std::vector<double> values;
    const auto description = nlohmann::json::parse(model.describe());
    for (const auto& row : description["parameters"]["covariance"])
      values.insert(values.end(), row.begin(), row.end());
    return at::tensor(values);
  };
  EXPECT_TRUE(near(fitted(0), at::eye(3).flatten(), 1e-12));
  // Sampling error in the data is about 0.01.
  EXPECT_TRUE(near(fitted(1200), covariance.flatten(), 0.04));
}

TEST(Train, TheNetworkLearnsRingsOverAGaussianAndSamplesTheirWeights) {
  const auto [model, summary] =
      train(toy_rows("rings", 40000), {.base = "gaussian", .steps = 3000});
  EXPECT_LT(shortfall(model, "rings"), 0.05);
  EXPECT_GT(summary.gain.value, 0.9);
  EXPECT_EQ(summary.rollbacks, 0);
  EXPECT_TRUE(summary.chains.mixed);

  const auto ring = model.sample(40000).norm(2, {1}).round().clamp(1, 3).to(at::kLong) - 1;
  EXPECT_TRUE(ring.bincount().div(40000).allclose(at::tensor({0.2F, 0.3F, 0.5F}), 0, 0.02))
      << ring.bincount();
}

TEST(Train, TheTextbookFormLearnsTheMoons) {
  const auto [model, summary] =
      train(toy_rows("moons", 8000),
            {.potential = "mlp", .hidden = {64, 64}, .sampler = "ula", .steps = 1500});
  EXPECT_LT(shortfall(model, "moons"), 0.15);
  EXPECT_EQ(summary.chains.jump_acceptance, 0);
}

TEST(Train, StopsByItselfAndKeepsTheBestWeights) {
  const auto rows = gaussian_rows(at::zeros({6}), at::eye(6), 300);
  const auto summary = train(rows).summary;
  EXPECT_EQ(summary.stop_reason, StopReason::converged);
  const auto best = std::ranges::max(summary.curve, {}, &CurvePoint::validation);
  EXPECT_EQ(summary.best_step, best.step);
  EXPECT_LT(summary.curve.back().validation, best.validation - 0.1) << "the run should overfit";
  EXPECT_NEAR(summary.validation_log_likelihood.value, best.validation, 0.03);
  EXPECT_EQ(summary.rollbacks, 0);
}

TEST(Train, IntegratesToOneInAnyUnits) {
  const auto scale = at::tensor({1e6, 0.01});
  const auto offset = at::tensor({0.0, 1e9});
  const auto [model, summary] = train(toy_rows("moons", 4000) * scale + offset, {.steps = 100});
  const auto axis = at::linspace(-3, 4, 281, at::kDouble);
  const auto density = model.log_prob(at::cartesian_prod({axis, axis}) * scale + offset).exp();
  EXPECT_NEAR(scalar(density.sum() * scale.prod()) * 0.025 * 0.025, 1, 0.003);
  EXPECT_THAT(summary.notices, ElementsAre(AllOf(has_code("needs_float64"), HasSubstr("\"x2\""))));

  const auto draws = (model.sample(20000) - offset) / scale;
  EXPECT_TRUE(near(draws.std(0), toy_rows("moons", 20000).std(0), 0.02));
}

TEST(Train, TheSameSeedGivesTheSameWeightsOnAnyThreads) {
  const auto rows = toy_rows("spiral", 6000);
  const auto results = [&](std::uint64_t seed) {
    const auto model = train(rows, {.steps = 60, .seed = seed}).model;
    return at::column_stack({model.energy(rows), model.anomaly(rows), model.sample(6000, 1)});
  };
  at::set_num_threads(3);
  const auto first = results(3);
  at::set_num_threads(1);
  at::manual_seed(1);
  EXPECT_TRUE(near(results(3), first, 1e-10));
  EXPECT_FALSE(near(results(4), first, 1e-3));
}

TEST(Train, RollsBackFromDivergenceAndSaysSo) {
  Notices notices;
  const auto listen = [&](const Progress& progress) {
    if (!progress.notice.empty()) notices.emplace_back(progress.notice_code, progress.notice);
    return true;
  };
  const auto [model, summary] = train(toy_rows("moons", 3000), {.potential = "mlp",
                                                                .hidden = {32, 32},
                                                                .jumps = 0,
                                                                .learning_rate = 0.2,
                                                                .steps = 800,
                                                                .progress = listen});
  EXPECT_GT(summary.rollbacks, 0);
  EXPECT_THAT(notices, Contains(has_code("rolled_back")));
  EXPECT_EQ(notices, summary.notices);
  EXPECT_GT(summary.gain.value, 0.2);
}

TEST(Train, FailsWhenItOnlyEverDiverges) {
  try {
    std::ignore = train(toy_rows("moons", 500),
                        {.potential = "mlp", .hidden = {16}, .sampler = "ula", .step_size = 50});
    FAIL() << "no error";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), Error::Kind::run_failed);
    EXPECT_THAT(error.what(), HasSubstr("diverged"));
  }
}

TEST(Train, ASmallWideTableStillGetsATrustworthyDensity) {
  // Rows near a curved sheet: the network can tell them from its base outright, and chains cannot
  // follow it there.
  auto generator = seeded_generator(0);
  const auto sheet = at::randn({400, 3}, generator).mm(at::randn({3, 30}, generator)).tanh();
  const auto summary =
      train(sheet + 0.02 * at::randn({400, 30}, generator), {.steps = 500}).summary;
  EXPECT_TRUE(summary.log_z.trusted) << summary.log_z.doubt;
  EXPECT_GT(summary.gain.value, -2 * summary.gain.error - 0.01);
}

TEST(Train, ACallbackStopsItWithAUsableModel) {
  const auto stop = [](const Progress& progress) {
    return progress.stage != "training" || progress.done < 30;
  };
  const auto [model, summary] = train(toy_rows("moons", 2000), {.progress = stop});
  EXPECT_EQ(summary.stop_reason, StopReason::interrupted);
  EXPECT_EQ(summary.steps, 30);
  EXPECT_LT(shortfall(model, "moons"), 0.1);
}

TEST(Train, RefusesBadRowsAndOptions) {
  const auto refused = [](const Tensor& rows, const TrainOptions& options) {
    return refusal([&] { std::ignore = train(rows, options); });
  };
  const auto rows = toy_rows("moons", 100);
  EXPECT_THAT(refused(rows.slice(0, 0, 5), {}), HasSubstr("at least 20"));
  EXPECT_THAT(refused(rows.flatten(), {}), HasSubstr("[N, D]"));
  EXPECT_THAT(refused(rows, {.columns = {"a"}}), HasSubstr("1 column names for 2"));
  EXPECT_THAT(refused(rows, {.columns = {"a", "a"}}), HasSubstr("two columns"));
  EXPECT_THAT(refused(rows, {.sampler = "gibbs"}), HasSubstr("mala, ula"));
  EXPECT_THAT(refused(rows, {.learning_rate = NAN}), HasSubstr("`learning_rate`"));
  rows[41][1] = INFINITY;
  EXPECT_THAT(refused(rows, {}), HasSubstr("row 42, column \"x2\""));
}

TEST(Train, SaysWhichOptionsItDoesNotUse) {
  const auto result =
      train(toy_rows("moons", 100),
            {.potential = "gaussian", .base = "mixture", .hidden = {8}, .steps = 1});
  EXPECT_THAT(result.summary.notices, AllOf(Contains(HasSubstr("The base is not used")),
                                            Contains(HasSubstr("hidden layers are not used"))));
}

}  // namespace
}  // namespace ergon::test
