#include "rows/model.hpp"
#include "tests/support/columns.hpp"

// Tables with many levels, rules and rare classes, from training to samples.
namespace ergon::test {
namespace {

constexpr double kDay = 86400;

std::vector<std::string> names(int count) {
  std::vector<std::string> all;
  all.reserve(count);
  for (int i = 0; i < count; ++i) all.push_back(fmt::format("level {}", i));
  return all;
}

const FitCheck& check_named(const Summary& summary, std::string_view name) {
  return *std::ranges::find(summary.checks, name, &FitCheck::name);
}

/// Each of 200 towns has its country and its own prices. An open loan has no end.
class Loans : public testing::Test {
 protected:
  static Tensor rows(std::int64_t count, std::uint64_t seed) {
    const auto town = (200 * uniforms(count, seed)).floor();
    const auto is_open = uniforms(count, seed + 1) < 0.4;
    const auto start = kDay * (19000 + 900 * uniforms(count, seed + 2)).floor();
    const auto end = start + kDay * (700 * uniforms(count, seed + 3)).floor();
    return table_of({town, town.remainder(7), price_in(town) + 0.2 * normals(count, seed + 4),
                     is_open, start, end.masked_fill(is_open, NAN)});
  }
  static Tensor price_in(const Tensor& town) { return 2 * (town * town).sin(); }

  static const Model& model() {
    static const auto trained =
        train(rows(5000, 0), {.columns = {"town", "country", "price", "status", "start", "end"},
                              .steps = 30,
                              .levels = {names(200), names(7), {}, {"closed", "open"}, {}, {}},
                              .dates = {"start", "end"}})
            .model;
    return trained;
  }

  static void expect_rules(const Tensor& x) {
    EXPECT_TRUE(x.select(1, 1).equal(x.select(1, 0).remainder(7)));
    EXPECT_TRUE(x.select(1, 5).isnan().equal(x.select(1, 3) == 1));
    EXPECT_EQ(share(x.select(1, 4) > x.select(1, 5)), 0);
  }
};

TEST_F(Loans, EachOfManyLevelsHasItsOwnEffect) {
  EXPECT_EQ(model().summary().baseline, "autoregressive");
  const auto x = model().sample(4000, 0);
  // Pooled towns would be off by 1.4.
  EXPECT_LT(scalar((x.select(1, 2) - price_in(x.select(1, 0))).abs().median()), 0.25);
  EXPECT_EQ(std::get<0>(at::_unique(x.select(1, 0))).numel(), 200);
}

TEST_F(Loans, SamplesAndFilledCellsKeepTheRules) {
  EXPECT_THAT(model().summary().notices, Contains(has_code("rules")));
  expect_rules(model().sample(2000, 0));
  const auto x = rows(60, 10);
  const auto holed = x.masked_fill(at::rand(x.sizes(), seeded_generator(1)) < 0.3, NAN);
  expect_rules(model().stored().rules().with_gaps(model().impute(holed).mean));
  const auto given = model().sample(500, row_of({NAN, 3, NAN, NAN, NAN, NAN})[0], 0);
  expect_rules(given);
  EXPECT_THAT(
      refusal([] { std::ignore = model().sample(5, row_of({0, 3, NAN, NAN, NAN, NAN})[0], 0); }),
      HasSubstr("determines"));
  EXPECT_EQ(std::get<0>(at::_unique(given.select(1, 2))).numel(), 500);
  EXPECT_NEAR(share(given.select(1, 3) == 1), 0.4, 0.12);
}

TEST_F(Loans, ARowThatBreaksARuleIsAnAnomaly) {
  const auto x = rows(1000, 20);
  EXPECT_LT(share(model().anomaly(x) > 2), 0.035);
  for (const auto& [column, cells] :
       {std::pair(1, (x.select(1, 1) + 1).remainder(7)), std::pair(3, 1 - x.select(1, 3)),
        std::pair(5, x.select(1, 4) - kDay)})
    EXPECT_GE(scalar(model().anomaly(x.select_scatter(cells, 1, column).slice(0, 0, 100)).min()), 3)
        << column;
}

TEST(BusinessTables, APlainDateThatFollowsATimeStaysPlain) {
  const auto sent = (1.7e9 + 3e7 * uniforms(800, 0)).round();
  const auto due = kDay * ((sent / kDay).floor() + (10 * uniforms(800, 1)).floor());
  const auto x = train(table_of({sent, due}),
                       {.columns = {"sent", "due"}, .steps = 0, .dates = {"sent", "due"}})
                     .model.sample(1000, 0);
  EXPECT_EQ(share(x.select(1, 1).remainder(kDay) == 0), 1);
  EXPECT_EQ(share(x.select(1, 0) < x.select(1, 1) + kDay), 1);
}

TEST(BusinessTables, AnAngleIsFilledInRoundItsCircle) {
  const auto upper = 60 * normals(1500, 0);
  const auto x = table_of({upper, upper + 8 * normals(1500, 1)}).remainder(360).round();
  const auto filled =
      train(x, {.steps = 0})
          .model.impute(at::tensor({2.0, std::nan(""), 357.0, std::nan("")}).view({2, 2}));
  EXPECT_LT(scalar(((filled.mean.select(1, 1) + 180).remainder(360) - 180).abs().max()), 12);
  EXPECT_EQ(share(filled.low.select(1, 1) > filled.high.select(1, 1)), 1);
}

TEST(BusinessTables, ARareClassIsDrawnWhereItsRowsAre) {
  const auto is_fraud = at::arange(4000) < 24;
  const auto x = table_of({normals(4000, 0) + 4 * is_fraud, normals(4000, 1) - 4 * is_fraud,
                           normals(4000, 2), is_fraud});
  const auto drawn = train(x, {.steps = 0}).model.sample(1000, row_of({NAN, NAN, NAN, 1})[0], 0);
  EXPECT_LT(share(drawn.select(1, 0) - drawn.select(1, 1) < 4), 0.1);
}

TEST(BusinessTables, NoDrawOfAHeavyTailIsWild) {
  const auto x = table_of({(2 * normals(300, 0)).sinh(), (2 * normals(300, 1)).sinh()});
  const auto drawn = train(x, {.base = "autoregressive", .steps = 0}).model.sample(50000, 0);
  EXPECT_LT(scalar(drawn.abs().max()), 8 * scalar(x.abs().max()));
}

TEST(BusinessTables, ASensorsStepIsDrawnInItsOwnDigits) {
  const auto steps = (33 + 10 * normals(3000, 0)).round().clamp(2, 63);
  const auto x = train(table_of({(steps / 66).round(4), normals(3000, 1)}), {.steps = 0})
                     .model.sample(2000, 0)
                     .select(1, 0);
  EXPECT_GT(share(x == ((66 * x).round() / 66).round(4)), 0.99);
}

TEST(BusinessTables, TheVerdictSeesAFaultThatTheNetworksMend) {
  const auto grade = (30 * uniforms(3000, 0)).floor();
  const auto rate = grade + normals(3000, 1);
  const auto x = table_of({grade, rate, normals(3000, 2), normals(3000, 3)});
  const Levels levels{names(30), {}, {}, {}};
  const auto blurred = check_named(
      train(x, {.base = "gaussian", .steps = 0, .levels = levels}).summary, "discrimination");
  EXPECT_NE(blurred.warning, "");
  EXPECT_THAT(blurred.columns, testing::Each(testing::AnyOf("x1", "x2")));
  const auto summary = train(x, {.steps = 0, .levels = levels}).summary;
  EXPECT_EQ(check_named(summary, "discrimination").warning, "");
  EXPECT_LT(check_named(summary, "copying").value, 0.08);
}

}  // namespace
}  // namespace ergon::test
