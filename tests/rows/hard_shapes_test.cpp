#include <numbers>

#include "tests/support/columns.hpp"

namespace ergon::test {
namespace {

Tensor standard_rows(std::int64_t count, std::int64_t columns, std::uint64_t seed) {
  return normals(count * columns, seed).view({count, columns});
}

TEST(HardShapes, TheComponentsFollowTheModes) {
  const auto centres = 100 * uniforms(160, 0).view({80, 2});
  const auto draw = [&](std::int64_t count, std::uint64_t seed) {
    return centres.index_select(0, (80 * uniforms(count, seed)).to(at::kLong)) +
           0.3 * standard_rows(count, 2, seed + 1);
  };
  const auto fresh = draw(3000, 3);
  const double truth = scalar((-at::cdist(fresh, centres).square() / 0.18).logsumexp(1).mean()) -
                       std::log(80 * 0.18 * std::numbers::pi);
  EXPECT_NEAR(scalar(train(draw(6000, 1), {.steps = 0}).model.log_prob(fresh).mean()), truth, 0.25);
}

TEST(HardShapes, FarLevelsKeepTheirOwnWidth) {
  // In float32, the far level has a step, and so repeats by chance.
  const auto x = (0.3 * normals(1500, 0) + 9999 * (uniforms(1500, 1) < 0.5)).to(at::kFloat);
  const auto model = train(table_of({x, normals(1500, 2)}), {.steps = 20}).model;
  const auto draws = model.sample(4000).select(1, 0);
  for (const double level : {0, 9999})
    EXPECT_NEAR(
        scalar((draws.masked_select((draws - level).abs() < 100) - level).abs().quantile(0.683)),
        0.3, 0.05);
  EXPECT_EQ(share((draws > 100) & (draws < 9900)), 0);
  EXPECT_LT(scalar(model.p_value(row_of({10029, 0}))), 0.01);
}

TEST(HardShapes, ARepeatedRowKeepsItsShare) {
  const auto repeated = row_of({0.3, -0.2, 0.1});
  const auto rows = at::cat({repeated.expand({800, 3}), standard_rows(1200, 3, 0)});
  // The mixture alone sometimes settles with too little on it, and the network must mend that.
  EXPECT_NEAR(share((train(rows).model.sample(5000) == repeated).all(1)), 0.4, 0.04);
}

TEST(HardShapes, FewRowsShrinkTheCovariance) {
  const auto rows = standard_rows(60, 30, 0);
  const auto fresh = standard_rows(2000, 30, 1);
  EXPECT_NEAR(scalar(train(rows).model.log_prob(fresh).mean()),
              -15 * (1 + std::log(2 * std::numbers::pi)), 1.5);
  // One table's share has a deviation of 0.03, since it rests on its three strangest rows.
  double alarms = 0;
  for (std::uint64_t seed = 2; seed < 22; ++seed)
    alarms += share(fit(standard_rows(60, 30, seed), {.family = "gaussian"}).model.p_value(fresh) <
                    0.05) /
              20;
  EXPECT_NEAR(alarms, 0.05, 0.02);
}

TEST(HardShapes, MoreColumnsThanRowsTrain) {
  const auto model = train(standard_rows(100, 300, 0)).model;
  EXPECT_NEAR(scalar(model.log_prob(standard_rows(200, 300, 1)).mean()) / 300, -1.419, 0.03);
}

TEST(HardShapes, CopiesCountOnce) {
  const auto [model, summary] = train(standard_rows(100, 3, 0).repeat({30, 1}));
  EXPECT_THAT(summary.notices, Contains(has_code("duplicates")));
  EXPECT_LT(share(model.p_value(standard_rows(2000, 3, 1)) < 0.01), 0.015);
}

TEST(HardShapes, GapsInCollinearColumnsAreFilledSharply) {
  // Under half of the rows are complete, and a width that 45 of them give is a third off by chance.
  for (const auto& [count, slack] : {std::pair(100, 2.0), std::pair(800, 0.6)}) {
    const auto x = at::arange(count, at::kDouble) + 0.1 * normals(count, 0);
    const auto y = 2 * x + normals(count, 1);
    const auto lacks_y = uniforms(count, 2) < 0.35;
    const auto rows = table_of(
        {x.masked_fill(~lacks_y & (uniforms(count, 3) < 0.3), NAN), y.masked_fill(lacks_y, NAN)});
    const auto filled = train(rows).model.impute(rows);
    EXPECT_LT(scalar((filled.mean.select(1, 1) - y).masked_select(lacks_y).square().mean().sqrt()),
              1.4);
    EXPECT_NEAR(scalar((filled.high - filled.low).select(1, 1).masked_select(lacks_y).mean()), 3.4,
                slack);
  }
}

TEST(ValidSamples, HaveExactZerosAndNoNegatives) {
  const auto rain = normals(4000, 0).exp() * (uniforms(4000, 1) > 0.88);
  const auto draws =
      train(table_of({normals(4000, 2), rain}), {.steps = 20}).model.sample(5000).select(1, 1);
  EXPECT_NEAR(share(draws == 0), 0.88, 0.02);
  EXPECT_EQ(scalar(draws.min()), 0);
}

TEST(ValidSamples, KeepToBoundsAndSteps) {
  const auto rows = table_of({(12 * uniforms(2000, 0)).ceil(), (28 * uniforms(2000, 1)).ceil(),
                              (50 * normals(2000, 2).exp()).round(2), uniforms(2000, 3)});
  const auto [model, summary] = train(rows, {.steps = 20});
  EXPECT_THAT(summary.notices, Contains(HasSubstr("\"x3\" (step 0.01)")));
  const auto draws = model.sample(5000);
  EXPECT_EQ(share((draws >= row_of({1, 1, 0, 0})) & (draws <= row_of({12, 28, INFINITY, 1}))), 1);
  const auto steps = draws.slice(1, 0, 3) * row_of({1, 1, 100});
  EXPECT_TRUE(near(steps, steps.round(), 1e-12));
}

TEST(ValidSamples, HaveOneOfAOneHotGroup) {
  const auto level = (6 * uniforms(2000, 0)).to(at::kLong);
  const auto rows =
      at::cat({at::one_hot(level).to(at::kDouble), table_of({level + normals(2000, 1)})}, 1);
  const auto [model, summary] = train(rows, {.steps = 20});
  EXPECT_THAT(summary.notices, Contains(has_code("one_hot_columns")));
  const auto flags = model.sample(2000).slice(1, 0, 6);
  EXPECT_EQ(share((flags.sum(1) == 1) & (flags.amax(1) == 1)), 1);
}

TEST(UntidyColumns, RoundingErrorIsNoVariation) {
  const auto sum = at::full({500}, 0.3, at::kDouble).masked_fill(uniforms(500, 0) < 0.5, 0.1 + 0.2);
  const auto summary = train(table_of({normals(500, 1), sum}), {.steps = 0}).summary;
  EXPECT_THAT(summary.notices, ElementsAre(has_code("constant_columns")));
  EXPECT_EQ(summary.checks.at(0).warning, "");
}

TEST(FitChecks, PassAGoodModelAndLeadWithAPoorOnesFault) {
  const auto rows = toy_rows("rings", 4000);
  EXPECT_EQ(train(rows, {.steps = 20}).summary.checks.at(0).warning, "");
  EXPECT_THAT(train(rows, {.base = "gaussian", .steps = 0}).summary.checks.at(0).warning,
              HasSubstr("samples"));
}

TEST(FitChecks, TellATableThatIsSortedByCategoriesFromALog) {
  const auto outer = (at::arange(2000, at::kDouble) / 500).floor();
  const auto inner = (at::arange(2000, at::kDouble) / 250).floor() % 2;
  const auto resemblance = [&](const Tensor& values) {
    const auto checks = train(table_of({inner, outer, values}), {.steps = 0}).summary.checks;
    return std::ranges::find(checks, "neighbours", &FitCheck::name)->value;
  };
  EXPECT_LT(resemblance(normals(2000, 0) + 5 * inner + 3 * outer), 0.1);
  EXPECT_GT(resemblance(normals(2000, 0).cumsum(0)), 0.8);
}

TEST(FitChecks, NoticeALog) {
  const auto worst = train(table_of({normals(2000, 0), normals(2000, 1).cumsum(0)}), {.steps = 0})
                         .summary.checks.at(0);
  EXPECT_EQ(worst.name, "neighbours");
  EXPECT_THAT(worst.columns, ElementsAre("x2"));
  EXPECT_NE(worst.warning, "");
}

}  // namespace
}  // namespace ergon::test
