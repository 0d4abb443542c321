#include "tests/support/graphs.hpp"

namespace ergon::test {
namespace {

using testing::DoubleNear;

Tensor covariance_of(const Model& model) {
  const auto parameters = parameters_of(model);
  std::vector<Tensor> rows;
  for (const auto& row : parameters["covariance"])
    rows.push_back(at::tensor(row.get<std::vector<double>>()));
  return at::stack(rows);
}

Tensor correlated_rows(std::int64_t count) {
  return gaussian_rows(at::tensor({1.0, -2.0, 3.0}),
                       at::tensor({2.0, 1.0, 0.5, 1.0, 3.0, -1.0, 0.5, -1.0, 2.0}).view({3, 3}),
                       count);
}

TEST(ClosedForm, NormalMleAndMap) {
  const auto x = at::tensor({1.0, 2.0, 4.0, 7.0}).unsqueeze(1);
  const auto mle = parameters_of(fit(x, {.family = "normal"}).model);
  EXPECT_NEAR(mle["mean"][0], 3.5, 1e-12);
  EXPECT_NEAR(mle["variance"][0], 5.25, 1e-12);
  const auto map = parameters_of(
      fit(x, {.family = "normal", .prior = {.mean = {0.5}, .count = 1.5, .shape = 2, .scale = {3}}})
          .model);
  EXPECT_NEAR(map["mean"][0], 2.681818, 1e-6);
  EXPECT_NEAR(map["variance"][0], 3.347107, 1e-6);
}

TEST(ClosedForm, CategoricalMleMapAndMean) {
  const auto shares = [](const std::string& estimate, const std::vector<double>& dirichlet) {
    const auto x = all_states({3});
    const FitOptions options{.family = "categorical",
                             .levels = {{"a", "b", "c"}},
                             .estimate = estimate,
                             .prior = {.dirichlet = dirichlet}};
    return fit(x, at::tensor({3.0, 1.0, 0.0}), options).model.log_prob(x).exp();
  };
  EXPECT_TRUE(near(shares("mle", {}), at::tensor({3.0, 1.0, 0.0}) / 4, 1e-12));
  EXPECT_TRUE(near(shares("map", {2}), at::tensor({4.0, 2.0, 1.0}) / 7, 1e-12));
  EXPECT_TRUE(near(shares("mean", {2, 1, 3}), at::tensor({5.0, 2.0, 3.0}) / 10, 1e-12));
  EXPECT_THAT(refusal([&] { shares("map", {0.5}); }), HasSubstr("no mode: (x1 = c)"));
  EXPECT_THAT(refusal([&] { shares("map", {0}); }), HasSubstr("above 0"));
  EXPECT_THAT(refusal([&] { shares("mle", {2}); }), HasSubstr("takes no prior"));
}

TEST(ClosedForm, GaussianMleIsStableAndWeightsCountRows) {
  const auto x = correlated_rows(50);
  const auto counts = at::arange(50) % 3;
  const auto repeated = x.repeat_interleave(counts, 0);
  const auto covariance = repeated.t().cov(0);
  const auto result = fit(x + 1e9, counts, {});
  EXPECT_TRUE(near(covariance_of(result.model), covariance, 1e-6));
  EXPECT_NEAR(fit_of(result).log_likelihood,
              -0.5 * scalar((2 * std::numbers::pi * std::numbers::e * covariance).logdet()), 1e-6);
}

TEST(ClosedForm, GaussianMapIsTheNormalInverseWishartMode) {
  const auto x = correlated_rows(2);
  const auto gap = x.mean(0) - 0.5;
  const auto scatter =
      2 * x.t().cov(0) + (3.0 * 2 / 5) * gap.outer(gap) + at::tensor({1.0, 2.0, 3.0}).diag();
  const auto model =
      fit(x, {.prior = {.mean = {0.5}, .count = 3, .df = 6, .scale = {1, 2, 3}}}).model;
  EXPECT_TRUE(near(covariance_of(model), scatter / (6 + 2 + 3 + 2), 1e-12));
  EXPECT_THAT(refusal([&] { std::ignore = fit(x, {}); }), HasSubstr("the covariance is singular"));
}

TEST(ClosedForm, GaussianConditionalsAndScoreAreExact) {
  const auto x = correlated_rows(200);
  const auto model = fit(x, {}).model;
  const auto covariance = x.t().cov(0);
  EXPECT_TRUE(near(model.score(x), (x.mean(0) - x).mm(covariance.inverse()), 1e-10));

  const auto row = at::tensor({4.0, double{NAN}, double{NAN}}).unsqueeze(0);
  const auto gap = 4 - x.mean(0)[0];
  const auto slopes = covariance[0] / covariance[0][0];
  const auto mean = x.mean(0) + slopes * gap;
  const auto rest = covariance - slopes.outer(covariance[0]);
  const auto filled = model.impute(row, 0.9);
  EXPECT_TRUE(near(filled.mean[0], mean, 1e-10));
  EXPECT_TRUE(near(filled.high[0], mean + 1.644853627 * rest.diagonal().abs().sqrt(), 1e-7));
  EXPECT_TRUE(near(
      model.log_prob(row)[0],
      -0.5 * (gap.square() / covariance[0][0] + (2 * std::numbers::pi * covariance[0][0]).log()),
      1e-10));
  EXPECT_TRUE(near(model.sample(40000, row[0]).t().cov(), rest, 0.04));
}

TEST(ClosedForm, RefusesBadRowsAndOptions) {
  const auto x = correlated_rows(3);
  const auto fault = [&](const FitOptions& options, const Tensor& weights = {}) {
    return refusal([&] { std::ignore = fit(x, weights, options); });
  };
  EXPECT_THAT(fault({}, at::tensor({1, -1, 1})), HasSubstr("row 2 has the weight -1"));
  EXPECT_THAT(fault({}, at::zeros({3})), HasSubstr("no row with a weight"));
  EXPECT_THAT(fault({.family = "mrf"}), HasSubstr("\"x1\" is continuous"));
  EXPECT_THAT(fault({.family = "mrf", .levels = numbered_levels({2, 2, 2})}),
              HasSubstr("not a level's index"));
  EXPECT_THAT(fault({.prior = {.dirichlet = {2}}}), HasSubstr("takes no Dirichlet prior"));
  EXPECT_THAT(fault({.prior = {.df = 1}}), HasSubstr("degrees of freedom"));
  EXPECT_THAT(fault({.family = "network", .graph = "[x1][x2][y]"}), HasSubstr("no column \"y\""));
}

/// A switch sets the line from u to v.
const Model& switched_lines() {
  static const auto model = [] {
    const auto noise = at::randn({3, 20000}, seeded_generator(1), at::kDouble);
    const auto on = (noise[0] > 0.5).to(at::kDouble);
    const auto v = at::where(on > 0, 3 - 2 * noise[1] + 0.5 * noise[2], noise[1] + noise[2]);
    return fit(at::stack({v, on, noise[1]}, 1), {.family = "network",
                                                 .columns = {"v", "switch", "u"},
                                                 .levels = {{}, {"off", "on"}, {}},
                                                 .graph = "[u][v|switch:u][switch]"})
        .model;
  }();
  return model;
}

TEST(Network, FitsAConditionalGaussianNode) {
  const auto on = parameters_of(switched_lines())["nodes"]["v"]["table"][1];
  EXPECT_EQ(on["given"]["switch"], "on");
  EXPECT_THAT((std::vector<double>{on["intercept"], on["coefficients"]["u"], on["deviation"]}),
              ElementsAre(DoubleNear(3, 0.03), DoubleNear(-2, 0.03), DoubleNear(0.5, 0.02)));
}

TEST(Network, MixedMarginalsAgreeWithQuadrature) {
  const auto& model = switched_lines();
  const auto grid = at::cartesian_prod(
      {at::tensor({1.5}), at::tensor({0.0, 1.0}), at::arange(-8, 8, 0.01, at::kDouble)});
  const auto mass = model.log_prob(grid).exp() * 0.01;
  const auto means = mass.matmul(grid) / mass.sum();
  const auto row = at::tensor({1.5, double{NAN}, double{NAN}}).unsqueeze(0);
  EXPECT_TRUE(near(model.log_prob(row)[0], mass.sum().log(), 1e-8));
  const auto filled = model.impute(row);
  EXPECT_TRUE(near(filled.mean[0][2], means[2], 1e-8));
  EXPECT_TRUE(near(filled.probability[0][1], means[1].maximum(1 - means[1]), 1e-8));
  EXPECT_TRUE(near(model.sample(40000, row[0]).mean(0), means, 0.015));
}

TEST(Network, RecoversItsTablesFromItsSamplesAndNamesUnseenParents) {
  const auto truth = from_bif(R"(
    variable a { type discrete [2] {n, y}; } variable b { type discrete [2] {n, y}; } variable c { type discrete [3] {p, q, r}; }
    probability (a) { table 0.3 0.7; } probability (b | a) { (n) 1 0; (y) 0.4 0.6; }
    probability (c | a, b) { default 0.2 0.3 0.5; (y, n) 0.9 0.05 0.05; })");
  const auto result = fit(truth.sample(100000), {.family = "network",
                                                 .columns = truth.columns(),
                                                 .levels = truth.levels(),
                                                 .graph = "[a][b|a][c|a:b]"});
  const auto states = all_states({2, 2, 3});
  EXPECT_TRUE(near(result.model.log_prob(states).exp(), truth.log_prob(states).exp(), 0.005));
  EXPECT_THAT(result.summary.notices,
              ElementsAre(AllOf(HasSubstr("never occur"), HasSubstr("(a = n, b = y)"))));
  EXPECT_THAT(refusal([&] { std::ignore = truth.sample(1, at::tensor({0.0, 1.0, double{NAN}})); }),
              HasSubstr("probability zero"));
}

}  // namespace
}  // namespace ergon::test
