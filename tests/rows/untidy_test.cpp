#include "columns/outliers.hpp"
#include "columns/transform_choice.hpp"
#include "rows/table/prepared_data.hpp"
#include "rows/usable_rows.hpp"
#include "tests/support/columns.hpp"

namespace ergon::test {
namespace {

TEST(ColumnProfile, FindsStepsAndHeaps) {
  const auto x = normals(5000, 0);
  EXPECT_EQ(profile_column(to_vector(x)).resolution, 0);
  EXPECT_EQ(profile_column(to_vector(x > 1.5)).resolution, 1);
  EXPECT_EQ(profile_column(to_vector((x.exp() / 4).floor())).resolution, 1);

  const auto some_finer =
      at::where(normals(5000, 1) > 1.8, (x * 8).round() / 8, (x * 4).round() / 4);
  EXPECT_EQ(profile_column(to_vector(some_finer)).resolution, 0.25);
  EXPECT_THAT(profile_column(to_vector(some_finer)).atoms, IsEmpty());

  const auto inflated = profile_column(to_vector(x.relu()));
  EXPECT_THAT(inflated.atoms, ElementsAre(0));
  EXPECT_EQ(inflated.resolution, 0);
}

TEST(Folds, KeepsCopiesOfARowOnOneSide) {
  auto generator = seeded_generator(0);
  const auto split = Folds::at_random(toy_rows("moons", 500).repeat({3, 1}), true, generator);
  EXPECT_EQ(split.training.numel() + split.validation.numel(), 1500);
  EXPECT_NEAR(split.validation.numel(), 200, 2);
  EXPECT_FALSE(at::isin(split.validation % 500, split.training % 500).any().item<bool>());
}

TEST(UntidyColumns, AConstantAddsNothingUntilItChanges) {
  const auto x = normals(20000, 0);
  const auto [model, summary] = train(at::stack({at::full_like(x, 0.1), x}, 1), {.steps = 20});
  EXPECT_THAT(summary.notices, Contains(AllOf(has_code("constant_columns"), HasSubstr("\"x1\""))));
  const auto usual = row_of({0.1, 0});
  EXPECT_NEAR(scalar(model.log_prob(usual)), -0.5 * std::log(2 * std::numbers::pi), 0.1);
  EXPECT_TRUE(near(model.log_prob(usual.to(at::kFloat)), model.log_prob(usual), 1e-6));
  EXPECT_TRUE((model.sample(5).select(1, 0) == 0.1).all().item<bool>());
  EXPECT_EQ(scalar(model.impute(row_of({NAN, 0})).mean[0][0]), 0.1);

  for (const auto& changed : {row_of({0.1001, 0}), row_of({0.1001, NAN})})
    EXPECT_LT(scalar(model.p_value(changed)), 0.01);
  EXPECT_LT(scalar(model.score(row_of({0.1001, 0}))[0][0]), -100);
}

TEST(UntidyColumns, AnIntegersDensityIsItsProbability) {
  const auto probabilities = at::tensor({0.1, 0.5, 0.15, 0.25});
  const auto levels = probabilities.multinomial(6000, true, seeded_generator(0)).to(at::kDouble);
  const auto [model, summary] = train(levels.unsqueeze(1), {.steps = 100});
  EXPECT_THAT(summary.notices, Contains(HasSubstr("(4 values)")));
  EXPECT_TRUE(
      near(model.log_prob(at::arange(4, at::kDouble).unsqueeze(1)).exp(), probabilities, 0.04));
}

TEST(UntidyColumns, AHeapKeepsItsMassWithoutASpike) {
  const auto [model, summary] = train(normals(6000, 0).relu().unsqueeze(1), {.steps = 100});
  EXPECT_THAT(summary.notices, Contains(has_code("heaps")));
  EXPECT_LT(scalar(model.log_prob(row_of({0}))), 2);
  EXPECT_NEAR(scalar((model.sample(10000) == 0).mean(at::kDouble)), 0.5, 0.03);
}

TEST(UntidyColumns, ABrokenLinearRelationIsAnAnomaly) {
  const auto a = normals(3000, 0).exp();
  const auto b = normals(3000, 1);
  const auto [model, summary] = train(at::stack({a, b, a, 2 * a - b + 5}, 1), {.steps = 100});
  EXPECT_THAT(summary.notices,
              Contains(HasSubstr(R"("x3" (from "x1"), "x4" (from "x1" and "x2"))")));
  EXPECT_TRUE(summary.log_z.trusted);
  EXPECT_GT(scalar(model.p_value(row_of({1, 0, 1, 7}))), 0.2);
  EXPECT_LT(scalar(model.p_value(row_of({1, 0, 1.3, 7}))), 0.01);
  EXPECT_NEAR(scalar(model.impute(row_of({1, NAN, NAN, 6})).mean[0][1]), 1, 0.05);
}

TEST(UntidyColumns, AWildCellDoesNotBluntTheModel) {
  const auto a = 20 + 3 * normals(2000, 0);
  const auto rows = at::stack({a, a + normals(2000, 1), normals(2000, 2).relu()}, 1);
  rows[5] = 999999;
  rows[9][2] = -1e30;
  const auto [model, summary] = train(rows, {.steps = 20});
  EXPECT_THAT(summary.notices, AllOf(Contains(HasSubstr("\"x3\" has 2 values far")),
                                     Not(Contains(HasSubstr("Copies")))));
  for (const auto& strange : {row_of({20, 30, 0}), row_of({20, 20, 9}), rows.slice(0, 5, 6)})
    EXPECT_LT(scalar(model.p_value(strange)), 0.01);
  EXPECT_NEAR(scalar(model.impute(row_of({NAN, 22, 0})).mean[0][0]), 21.8, 0.3);
}

TEST(Outliers, SpareHeavyTailsAndCommonFarValues) {
  const auto common = normals(5000, 2).masked_fill(at::arange(5000) % 20 == 0, -9999);
  const auto x =
      at::stack({(2 * normals(5000, 0)).exp(), (normals(5000, 1) > 3).to(at::kDouble), common}, 1);
  Notices notices;
  EXPECT_TRUE(without_outliers(x, column_ranges(x), {"tail", "flag", "sensor"}, notices).equal(x));
  EXPECT_THAT(notices,
              ElementsAre(AllOf(HasSubstr("\"sensor\" has 250"), HasSubstr("`missing = -9999`"))));
}

TEST(UntidyColumns, ACopyIsFoundWhenNoRowIsComplete) {
  const auto a = normals(1000, 0);
  const auto is_odd = at::arange(1000) % 2 == 1;
  const auto rows = at::stack(
      {normals(1000, 1).masked_fill(is_odd, NAN), normals(1000, 2).masked_fill(~is_odd, NAN), a, a},
      1);
  EXPECT_THAT(train(rows, {.steps = 0}).summary.notices,
              Contains(HasSubstr(R"("x4" (from "x3"))")));
}

TEST(IncompleteRows, UndoTheBiasOfDroppingThem) {
  // The second column goes missing where the first is high, so complete rows have a low mean.
  const auto covariance = at::tensor({1.0, 0.8, 0.8, 1.0}).view({2, 2});
  const auto rows = gaussian_rows(at::zeros({2}), covariance, 10000);
  rows.select(1, 1).masked_fill_(rows.select(1, 0) + normals(10000, 1) > 0, NAN);
  ASSERT_LT(scalar(rows.select(1, 1).nanmean()), -0.4);
  for (const auto* potential : {"neural", "gaussian"}) {
    const auto [model, summary] = train(rows, {.potential = potential, .steps = 300});
    const auto draws = model.sample(20000);
    EXPECT_EQ(summary.training_rows + summary.validation_rows, 10000);
    EXPECT_TRUE(near(draws.mean(0), at::zeros({2}), 0.06)) << potential;
    EXPECT_TRUE(near(draws.t().cov(), covariance, 0.06)) << potential;
  }
}

TEST(IncompleteRows, AreEnoughWhenNoRowIsComplete) {
  const auto covariance = 0.3 * at::eye(3) + 0.7;
  const auto rows = gaussian_rows(at::zeros({3}), covariance, 6000);
  rows.scatter_(1, (at::arange(6000) % 3).unsqueeze(1), NAN);
  EXPECT_TRUE(near(train(rows, {.steps = 100}).model.sample(20000).t().cov(), covariance, 0.06));
}

}  // namespace
}  // namespace ergon::test
