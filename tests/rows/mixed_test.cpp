#include "density/mixture_em.hpp"
#include "models/registry.hpp"
#include "tests/support/columns.hpp"

namespace ergon::test {
namespace {

/// A colour, whether it rained, and a count, each of which depends on the others.
Tensor discrete_rows(std::int64_t count) {
  const auto colour = (uniforms(count, 0).square() * 3).floor();
  const auto rained = (normals(count, 1) + colour > 1).to(at::kDouble);
  return table_of({colour, rained, (normals(count, 2) + colour * rained).round().clamp(0, 3)});
}

Tensor all_discrete_rows() {
  const auto upto = [](int end) { return at::arange(end, at::kDouble); };
  return at::cartesian_prod({upto(3), upto(2), upto(4)});
}

Tensor shares_of(const Tensor& states, const Tensor& rows) {
  return (rows.unsqueeze(0) == states.unsqueeze(1)).all(2).mean(1, false, at::kDouble);
}

/// The network has all of the dependence to learn, so the chains and log Z are put to work.
const Model& discrete_model() {
  static const auto model =
      train(discrete_rows(6000), {.base = "gaussian",
                                  .hidden = {32, 32},
                                  .steps = 500,
                                  .levels = {{"red", "green", "blue"}, {"no", "yes"}, {}}})
          .model;
  return model;
}

TEST(MixedKernel, MatchesAutogradWithLevels) {
  auto generator = seeded_generator(0);
  const auto rows = discrete_rows(600);
  const auto colour = rows.select(1, 0);
  const auto z = table_of({normals(600, 3) + colour, normals(600, 4), colour == 1, colour == 2,
                           rows.select(1, 1)})
                     .to(at::kFloat);
  const auto base = std::make_shared<GaussianMixture>(MixtureEm(z, {2, 1}).fit(5, generator));
  const Architecture architecture{.potential = "neural", .inputs = 5, .hidden = {19, 9}};
  const auto potential = find_potential("neural").make(
      {.architecture = architecture, .base = base, .generator = generator});
  for (const auto& parameter : potential->parameters())
    parameter.detach().normal_(0, 0.4, generator);
  const auto fused = make_target(*potential);
  ASSERT_EQ(dynamic_cast<AutogradTarget*>(fused.get()), nullptr);
  const auto actual = fused->evaluate(z);
  const auto expected = AutogradTarget(*potential).evaluate(z);
  EXPECT_TRUE(near(actual.energy, expected.energy, 1e-4));
  EXPECT_TRUE(near(actual.gradient, expected.gradient, 1e-3));
}

TEST(MixedTable, OfLevelsAloneSumsToOneAndSamplesItself) {
  const auto& model = discrete_model();
  const auto states = all_discrete_rows();
  const auto probabilities = model.log_prob(states).exp();
  EXPECT_GT(model.summary().gain.value, 0.2);
  EXPECT_NEAR(scalar(probabilities.sum()), 1, 0.01);
  EXPECT_TRUE(near(probabilities, shares_of(states, discrete_rows(100000)), 0.02));
  EXPECT_TRUE(near(shares_of(states, model.sample(40000)), probabilities, 0.008));
}

TEST(MixedTable, ConditionsAndMarginalisesAsEnumerationDoes) {
  const auto& model = discrete_model();
  const auto states = all_discrete_rows();
  const auto joint = model.log_prob(states).exp() * (states.select(1, 1) == 1);
  const auto given = row_of({NAN, 1, NAN});
  EXPECT_NEAR(scalar(model.log_prob(given).exp()), scalar(joint.sum()), 0.03);
  EXPECT_TRUE(near(shares_of(states, model.sample(20000, given[0])), joint / joint.sum(), 0.02));

  const auto colours =
      model.log_prob(at::tensor({0.0, 1.0, 3.0, 1.0, 1.0, 3.0, 2.0, 1.0, 3.0}).view({3, 3}))
          .softmax(0);
  const auto filled = model.impute(row_of({NAN, 1, 3}));
  EXPECT_EQ(scalar(filled.mean[0][0]), scalar(colours.argmax()));
  EXPECT_NEAR(scalar(filled.probability[0][0]), scalar(colours.max()), 0.06);
}

TEST(MixedTable, AnUnseenLevelIsAFiniteAnomaly) {
  const auto unseen = row_of({3, 1, 1});
  EXPECT_TRUE(std::isfinite(scalar(discrete_model().energy(unseen))));
  EXPECT_LT(scalar(discrete_model().p_value(unseen)), 0.01);
}

TEST(MixedTable, LevelsStepsAndACoordinateIntegrateToOne) {
  const auto flag = (uniforms(5000, 0) < 0.3).to(at::kDouble);
  const auto x = normals(5000, 1) + 2 * flag;
  const auto count = (5 * normals(5000, 2) + 2 * x).round();
  const auto model =
      train(table_of({flag, x, count}),
            {.base = "gaussian", .hidden = {32, 32}, .steps = 400, .levels = {{"a", "b"}, {}, {}}})
          .model;
  const auto grid =
      at::cartesian_prod({at::arange(2, at::kDouble), at::linspace(-6, 8, 71, at::kDouble),
                          at::arange(-35, 41, at::kDouble)});
  const auto masses = 0.2 * model.log_prob(grid).exp();
  EXPECT_NEAR(scalar(masses.sum()), 1, 0.015);
  const auto draws = model.sample(40000);
  EXPECT_TRUE(near(draws.mean(0), masses.matmul(grid), 0.04));
  EXPECT_TRUE(near(draws.t().mm(draws) / 40000, (grid.t() * masses).mm(grid), 0.05));
}

TEST(MixedTable, AHeapAndItsRoundedRestSumToOne) {
  const auto rain = (40 * normals(6000, 0) - 20).round().relu() / 10;
  const auto model = train(table_of({rain}), {.steps = 100}).model;
  const auto values = table_of({at::arange(400, at::kDouble) / 10});
  const auto probabilities = 0.1 * model.log_prob(values).exp();
  EXPECT_NEAR(scalar(probabilities.sum()), 1, 0.01);
  EXPECT_TRUE(near(shares_of(values, model.sample(40000)), probabilities, 0.008));
}

TEST(MixedTable, KeepsATotalAndNoticesLevelsThatExcludeEachOther) {
  const auto is_card = (uniforms(3000, 0) < 0.7).to(at::kDouble);
  const auto fare = (16 * (normals(3000, 1) / 2).exp()).round() / 2;
  const auto tip = (is_card * fare * (0.1 + 0.2 * uniforms(3000, 2))).round(2);
  const auto [model, summary] = train(table_of({is_card, fare, tip, (fare + tip + 0.8).round(2)}),
                                      {.steps = 100, .levels = {{"cash", "card"}, {}, {}, {}}});
  const auto draws = model.sample(3000);
  EXPECT_TRUE(near(draws.mv(at::tensor({0.0, -1.0, -1.0, 1.0})), at::full({3000}, 0.8), 1e-6));
  EXPECT_GT(scalar(model.p_value(row_of({1, 8, 1.6, 10.4}))), 0.1);
  EXPECT_LT(scalar(model.p_value(row_of({1, 8, 1.6, 11.4}))), 0.01);
  EXPECT_GT(
      scalar(model.energy(row_of({0, 8, 1.6, 10.4})) - model.energy(row_of({1, 8, 1.6, 10.4}))),
      15);
}

TEST(MixedTable, AGivenTotalIsSolvedForAsEnumerationDoes) {
  const auto a = (30 + 6 * normals(4000, 0)).round();
  const auto b = (a / 2 + 5 * normals(4000, 1) + 10).round();
  const auto fee = 3 * (uniforms(4000, 2) < 0.3);
  const auto [model, summary] = train(table_of({a, b, a + b + fee}), {.steps = 50});
  ASSERT_THAT(summary.notices, Contains(has_code("totals")));
  const auto terms = at::cartesian_prod({at::arange(5, 56, at::kDouble), at::tensor({0.0, 3.0})});
  const auto ways =
      table_of({terms.select(1, 0), 60 - terms.sum(1), at::full({terms.size(0)}, 60)});
  const auto joint = model.log_prob(ways).exp();
  const auto given = row_of({NAN, NAN, 60});
  // The fee's density is its probability over its gap of 3.
  EXPECT_NEAR(scalar(model.log_prob(given)), scalar((3 * joint.sum()).log()), 0.15);
  EXPECT_TRUE(near(shares_of(ways, model.sample(5000, given[0])), joint / joint.sum(), 0.015));
  EXPECT_LT(scalar(model.p_value(row_of({NAN, 25, 999}))), 0.01);
  EXPECT_THAT(refusal([&] { std::ignore = model.sample(1, row_of({NAN, NAN, 999})[0]); }),
              HasSubstr("too far"));
}

TEST(MixedTable, AnEndGivesItsStart) {
  const auto start = 1704067200 + (3e6 * uniforms(2000, 0)).round();
  const auto model = train(table_of({start, start + (600 + 60 * normals(2000, 1)).round()}),
                           {.steps = 20, .dates = {"x1", "x2"}})
                         .model;
  const double end = 1704067200 + 1e6;
  const auto durations = end - model.sample(1000, row_of({NAN, end})[0]).select(1, 0);
  const auto grid = at::arange(200, 1000, at::kDouble);
  const auto chances = model.log_prob(table_of({end - grid, at::full_like(grid, end)})).softmax(0);
  EXPECT_NEAR(scalar(durations.mean()), scalar(chances.dot(grid)), 10);
  EXPECT_NEAR(scalar(chances.dot(grid)), 600, 30);  // It deviates by 7.6 over seeds.
  EXPECT_NEAR(scalar((durations - 600).abs().mean()), scalar(chances.dot((grid - 600).abs())), 4);

  EXPECT_LT(scalar(model.p_value(row_of({NAN, end - 5e8}))), 0.01);
}

TEST(MixedTable, MonthsStayMonths) {
  const auto firsts = 1704067200 + 86400 * at::tensor({0.0, 31.0, 60.0, 91.0});
  const auto months = firsts.index_select(0, (4 * uniforms(500, 0)).to(at::kLong));
  const auto model =
      train(table_of({months, normals(500, 1)}), {.steps = 0, .dates = {"x1"}}).model;
  EXPECT_EQ(share(at::isin(model.sample(500).select(1, 0), firsts)), 1);
}

TEST(MixedTable, DatesKeepTheirWeekAndDay) {
  constexpr double kMonday = 1704067200;
  const auto day = 7 * (uniforms(3000, 0) * 50).floor() + (uniforms(3000, 1) * 5).floor();
  const auto when = kMonday + 86400 * day + (3600 * (13 + 1.5 * normals(3000, 2))).round();
  const auto model = train(table_of({when}), {.steps = 50, .dates = {"x1"}}).model;
  const auto since = model.sample(3000) - kMonday;
  EXPECT_EQ(share((since / 86400).floor().remainder(7) >= 5), 0);
  EXPECT_NEAR(scalar(since.remainder(86400).std()) / 3600, 1.5, 0.15);
  const double noon = kMonday + 86400 * 70 + 13 * 3600;
  EXPECT_GT(scalar(model.p_value(row_of({noon}))), 0.2);
  for (const double odd : {noon - 86400, noon - 10 * 3600})
    EXPECT_LT(scalar(model.p_value(row_of({odd}))), 0.01);
}

TEST(MixedTable, WeightsCountAsRepeats) {
  const auto x = normals(2000, 0);
  const auto model =
      train(table_of({x}), {.steps = 50, .weights = to_vector(1 + 3 * (x > 0))}).model;
  EXPECT_NEAR(share(model.sample(10000) > 0), 0.8, 0.04);
}

}  // namespace
}  // namespace ergon::test
