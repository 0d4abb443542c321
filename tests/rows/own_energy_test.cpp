// A user's E(x, context).

#include "tests/support/predictors.hpp"

namespace ergon::test {
namespace {

/// x is `slope` times the context, plus Laplace noise.
struct Laplace final : Potential {
  Tensor energy(const Tensor& x, const Tensor& context) override {
    return (x - slope * context).abs().sum(1) * (-log_scale).exp().squeeze();
  }

  Tensor slope = register_parameter("slope", at::zeros({1}));
  Tensor log_scale = register_parameter("log_scale", at::zeros({1}));
};

struct Layers final : Potential {
  Tensor energy(const Tensor& x, const Tensor& context) override {
    const auto first = at::silu(at::cat({x, context}, 1).mm(inner) + biases);
    return at::silu(first.mm(middle)).mv(readout);
  }

  Generator generator = seeded_generator(0);
  Tensor inner = register_parameter("inner", at::randn({2, 32}, generator));
  Tensor biases = register_parameter("biases", at::randn({32}, generator));
  Tensor middle = register_parameter("middle", at::randn({32, 32}, generator) / 6);
  Tensor readout = register_parameter("readout", at::zeros({32}));
};

constexpr double kScale = 0.5;

Tensor laplace_noise(std::int64_t count, std::uint64_t seed) {
  return kScale * (uniforms(count, seed) / uniforms(count, seed + 1)).log();
}

Tensor sloped_rows(std::uint64_t seed) {
  const auto a = normals(4000, seed);
  return table_of({a, 0.7 * a + laplace_noise(4000, seed + 1)});
}

double true_likelihood(const Tensor& context, const Tensor& x) {
  return -scalar((x - 0.7 * context).abs().mean()) / kScale - std::log(2 * kScale);
}

TEST(OwnEnergy, AloneItsParametersAreInTheDatasUnits) {
  const auto own = std::make_shared<Laplace>();
  const auto model = train(sloped_rows(0), own, {.steps = 600, .targets = {"x2"}}).model;
  EXPECT_NEAR(scalar(own->slope), 0.7, 0.05);
  EXPECT_NEAR(scalar(own->log_scale), std::log(kScale), 0.1);
  const auto x = sloped_rows(5);
  EXPECT_NEAR(scalar(model.log_prob(x).mean()), true_likelihood(x.select(1, 0), x.select(1, 1)),
              0.03);
  EXPECT_NEAR(coverage_of(model, x), 0.9, 0.03);
  EXPECT_NEAR(scalar(model.predict(row_of({1}), 0.9, "mode").estimate), scalar(own->slope), 0.02);

  const Scratch folder;
  model.save(folder / "m.pt");
  EXPECT_TRUE(near(Model::load(folder / "m.pt").log_prob(x), model.log_prob(x), 1e-9));
  EXPECT_TRUE(model.predict(row_of({NAN})).estimate.isfinite().all().item<bool>());
}

TEST(OwnEnergy, ANetworkFindsTheDensityAloneAndOverTheBase) {
  const auto x = sloped_rows(5);
  for (const bool over_base : {false, true}) {
    const auto model = train(sloped_rows(0), std::make_shared<Layers>(),
                             {.targets = {"x2"}, .over_base = over_base})
                           .model;
    EXPECT_NEAR(scalar(model.log_prob(x).mean()), true_likelihood(x.select(1, 0), x.select(1, 1)),
                0.03)
        << over_base;
  }
}

TEST(OwnEnergy, InALogItsContextIsTheRowBefore) {
  const auto log_of = [](std::uint64_t seed) {
    auto x = laplace_noise(4000, seed);
    const auto values = values_of(x);
    for (std::size_t t = 1; t < values.size(); ++t) values[t] += 0.7 * values[t - 1];
    return table_of({at::arange(4000), x});
  };
  const auto own = std::make_shared<Laplace>();
  const auto model = train(log_of(0), own, {.steps = 600, .time = "x1"}).model;
  EXPECT_NEAR(scalar(own->slope), 0.7, 0.05);
  const auto log = log_of(5);
  const auto x = log.select(1, 1);
  EXPECT_NEAR(scalar(model.log_prob(log).slice(0, 1).mean()),
              true_likelihood(x.slice(0, 0, -1), x.slice(0, 1)), 0.03);

  const Scratch folder;
  model.save(folder / "m.pt");
  EXPECT_TRUE(near(Model::load(folder / "m.pt").anomaly(log), model.anomaly(log), 1e-9));
}

TEST(OwnEnergy, OneThatNeedsAContextSaysSo) {
  EXPECT_THAT(refusal([] { std::ignore = train(sloped_rows(0), std::make_shared<Laplace>()); }),
              HasSubstr("`target`"));
}

}  // namespace
}  // namespace ergon::test
