#include <numbers>

#include "rows/inputs/member_folds.hpp"
#include "tests/support/predictors.hpp"

namespace ergon::test {
namespace {

using testing::Field;

/// y = 2a + b, with noise of deviation 0.3, and an input that says nothing.
Tensor linear_rows(std::int64_t count, std::uint64_t seed) {
  const auto a = normals(count, seed);
  const auto b = normals(count, seed + 1);
  return table_of({a, b, normals(count, seed + 2), 2 * a + b + 0.3 * normals(count, seed + 3)});
}

const Model& linear_model() {
  static const auto model = predictor_of(linear_rows(1400, 0), {.steps = 800});
  return model;
}

/// At one input, for each of some targets.
Tensor densities_at(const Model& model, double input, const Tensor& targets) {
  return model.log_prob(table_of({at::full_like(targets, input), targets})).exp();
}

TEST(MemberFolds, NoMemberLearnsFromTheRowsThatItJudgesOrTheirCopies) {
  auto generator = seeded_generator(0);
  const auto ids = at::arange(50, at::kDouble).repeat_interleave(1 + at::arange(50) % 7);
  const MemberFolds rows(
      ids.unsqueeze(1), MemberFolds::random_keys(ids.unsqueeze(1), /*are_copies=*/true, generator));
  const auto ids_at = [&](const Tensor& places) { return rows.x.take(places).to(at::kLong); };
  const auto learnt = at::zeros({MemberFolds::kMembers, 50}, at::kBool)
                          .scatter_(1, ids_at(rows.draw(5000, generator)), true);
  EXPECT_TRUE(learnt.index_select(1, ids_at(rows.validation)).equal(rows.log_shares().isinf().t()));
  EXPECT_EQ(scalar((~learnt).sum()), 6 * 2 * 3);
  EXPECT_TRUE(
      near(rows.log_shares().exp().sum(1), at::ones(rows.validation.sizes(), at::kDouble), 1e-12));
}

TEST(Predictor, FindsALineAndItsNoise) {
  const auto x = linear_rows(2000, 10);
  const auto found = linear_model().predict(x);
  const auto truth = 2 * x.select(1, 0) + x.select(1, 1);
  EXPECT_LT(scalar((found.estimate.flatten() - truth).square().mean().sqrt()), 0.12);
  EXPECT_NEAR(share((x.slice(1, 3) > found.low) & (x.slice(1, 3) < found.high)), 0.9, 0.04);
  EXPECT_NEAR(scalar(linear_model().log_prob(x).mean()),
              -std::log(0.3 * std::sqrt(2 * std::numbers::pi * std::numbers::e)), 0.08);
  EXPECT_TRUE(linear_model().predict(x.slice(1, 0, 3)).estimate.equal(found.estimate));
  EXPECT_EQ(linear_model().quantiles(x.slice(0, 0, 0), {0.5}).sizes(), at::IntArrayRef({0, 1, 1}));

  const auto predictions = linear_model().summary().predictions.value_or(Predictions());
  EXPECT_NEAR(predictions.linear.at(0).rmse.value_or(0), 0.3, 0.03);
  EXPECT_NEAR(predictions.constant.at(0).rmse.value_or(0), std::sqrt(5.09), 0.2);
  ASSERT_THAT(predictions.inputs,
              ElementsAre(Field(&InputEffect::column, "x1"), Field(&InputEffect::column, "x2"),
                          Field(&InputEffect::column, "x3")));
  EXPECT_NEAR(predictions.inputs[0].loss, std::log(4.09 / 0.09) / 2, 0.2);
  EXPECT_NEAR(predictions.inputs[0].moves.at(0), 2, 0.25);
  EXPECT_THAT(predictions.validated_on, HasSubstr("at random"));
  EXPECT_THAT(warnings_of(linear_model()), IsEmpty());
}

TEST(Predictor, ASumOfSkewedInputsIsNotBent) {
  const auto rows = [](std::int64_t count, std::uint64_t seed) {
    const auto a = normals(count, seed).exp();
    const auto b = normals(count, seed + 1).exp();
    return table_of({a, b, 3 * a + 2 * b + 0.02 * normals(count, seed + 2)});
  };
  const auto x = rows(500, 10);
  const auto found = predictor_of(rows(1400, 0), {.steps = 800}).predict(x);
  // The noise alone has a median size of 0.013.
  EXPECT_LT(scalar((found.estimate - x.slice(1, 2)).abs().median()), 0.025);
  EXPECT_LT(scalar((found.high - found.low).median()), 0.15);
}

TEST(Predictor, ExplainsInTheTargetsUnits) {
  EXPECT_TRUE(near(linear_model().explain(row_of({1, -1.5, 1})).flatten(),
                   at::tensor({2.0, -1.5, 0.0}), 0.2));
}

TEST(Predictor, FollowsALinePastItsDataAndGrowsLessSure) {
  const auto found = linear_model().predict(
      table_of({at::tensor({0.0, 5.0, 12.0, -12.0}), at::zeros({4}), at::zeros({4})}));
  const auto truth = at::tensor({0.0, 10.0, 24.0, -24.0}).unsqueeze(1);
  EXPECT_EQ(share((found.low < truth) & (truth < found.high)), 1);
  EXPECT_TRUE(near(found.estimate, truth, 0.25));
  EXPECT_EQ(share((found.high - found.low).slice(0, 0, 3).diff(1, 0) > 0), 1);
  EXPECT_THAT(to_vector(found.outside_column), ElementsAre(-1, 0, 0, 0));
}

TEST(Predictor, ResolvesANearlyExactSumOfManyLevels) {
  const auto rows = [](std::uint64_t seed) {
    const auto grade = (40 * uniforms(1400, seed)).floor();
    return table_of({grade, (grade * 17).remainder(40) + 0.05 * normals(1400, seed + 1)});
  };
  std::vector<std::string> names(40);
  for (int i = 0; auto& name : names) name = fmt::format("{}th", i++);
  const auto model = predictor_of(rows(0), {.levels = {names, {}}});
  const auto x = rows(5);
  EXPECT_LT(scalar((model.predict(x).estimate - x.slice(1, 1)).abs().mean()), 0.08);
}

TEST(Predictor, WidensItsIntervalForAnInputThatTrainingNeverLacked) {
  const auto x = linear_rows(500, 10).index_fill(1, at::tensor({1L}), NAN);
  const auto found = linear_model().predict(x);
  EXPECT_NEAR(scalar((found.high - found.low).mean()), 2 * 1.645 * std::sqrt(1.09), 0.5);
  EXPECT_LT(scalar((found.estimate.flatten() - 2 * x.select(1, 0)).abs().mean()), 0.3);
}

TEST(Predictor, FlagsRowsPastARangeOrOffARelation) {
  EXPECT_LT(share(linear_model().predict(linear_rows(2000, 10)).outside), 0.025);
  EXPECT_EQ(share(linear_model().predict(row_of({0, 9, 0})).outside), 1);
  EXPECT_EQ(share(linear_model().predict(row_of({0, NAN, NAN})).outside), 1);
  const auto a = uniforms(500, 0);
  const auto twins =
      predictor_of(table_of({a, a + 0.02 * normals(500, 1), normals(500, 2)}), {.steps = 0});
  EXPECT_EQ(share(twins.predict(row_of({0.2, 0.8})).outside), 1);
  EXPECT_EQ(share(twins.predict(row_of({0.8, 0.8})).outside), 0);
  EXPECT_EQ(share(twins.predict(row_of({0.8, NAN})).outside), 0);
}

TEST(Predictor, AnomalyFindsWrongLabelsAndNotNoisyRows) {
  const auto rows_of = [](std::uint64_t seed) {
    const auto a = uniforms(6000, seed);
    return table_of({a, (4 * a - 4).exp() * normals(6000, seed + 1)});
  };
  const auto model = predictor_of(rows_of(0), {.steps = 1200});
  const auto x = rows_of(5);
  const auto alarms = model.anomaly(x) > 1.5;
  EXPECT_NEAR(share(alarms), 0.03, 0.02);
  EXPECT_NEAR(scalar(x.select(1, 0).masked_select(alarms).mean()), 0.5, 0.2);
  EXPECT_GT(scalar(model.anomaly(row_of({0.1, 0.5}))), 3);
  EXPECT_EQ(scalar(model.anomaly(row_of({0.1, NAN}))), 0);
}

TEST(Predictor, TheCorrectionSharpensAnEdge) {
  const auto a = uniforms(20000, 0);
  const auto model = predictor_of(table_of({a, a + uniforms(20000, 1)}),
                                  {.hidden = {8}, .batch = 32, .steps = 4800});
  EXPECT_GT(model.summary().gain.value, 2 * model.summary().gain.error);
  EXPECT_EQ(model.summary().log_z.method, "quadrature for each row");
  const auto grid = at::linspace(-1, 3, 2001, at::kDouble);
  const auto masses = 0.002 * densities_at(model, 0.5, grid);
  EXPECT_NEAR(scalar(masses.sum()), 1, 2e-3);
  const auto found = model.predict(row_of({0.5}), 0.98);
  EXPECT_NEAR(scalar(masses.dot(grid)), scalar(found.estimate), 0.01);
  EXPECT_NEAR(scalar(masses.masked_select(grid < scalar(found.low)).sum()), 0.01, 0.003);
  EXPECT_TRUE(
      near(model.quantiles(row_of({0.5}), {0.1, 0.9}).flatten(), at::tensor({0.6, 1.4}), 0.03));
}

TEST(Predictor, CountsZerosAndSharesComeOutValid) {
  const auto a = uniforms(1400, 0);
  auto generator = seeded_generator(1);
  const auto counts = predictor_of(table_of({a, at::poisson(20 * a, generator)}));
  const auto whole = at::arange(80, at::kDouble);
  EXPECT_NEAR(scalar(densities_at(counts, 0.05, whole).sum()), 1, 0.01);
  EXPECT_NEAR(scalar(counts.predict(row_of({0.5})).estimate), 10, 0.6);
  for (const auto& values :
       {counts.sample_targets(a.unsqueeze(1)), counts.quantiles(a.unsqueeze(1), {0.001, 0.7})})
    EXPECT_TRUE(values.equal(values.round().relu()));

  // About 300 rows bear on one input, where their mean has a standard error of 0.036.
  const auto zeros =
      predictor_of(table_of({a, (uniforms(1400, 2) < a) * (normals(1400, 3) / 2).exp()}));
  const auto draws = zeros.sample_targets(at::full({4000, 1}, 0.3, at::kDouble));
  EXPECT_NEAR(share(draws == 0), 0.7, 0.06);
  EXPECT_EQ(share(draws < 0), 0);
  const auto quantiles = to_vector(zeros.quantiles(row_of({0.3}), {0.05, 0.6, 0.85}));
  EXPECT_THAT(quantiles, ElementsAre(0, 0, testing::DoubleNear(1, 0.3)));
  EXPECT_NEAR(scalar(zeros.predict(row_of({0.3})).estimate), 0.3 * std::exp(0.125), 0.12);

  const auto shares = predictor_of(table_of({a, (6 * a - 3 + normals(1400, 4)).sigmoid()}));
  const auto ends = shares.quantiles(a.unsqueeze(1), {1e-6, 1 - 1e-6});
  EXPECT_EQ(share((ends >= 0) & (ends <= 1)), 1);
}

TEST(Predictor, ACategorysProbabilitiesAreTheTrueOnes) {
  const auto a = normals(1400, 0);
  const auto chances = [](const Tensor& x) {
    return table_of({2 * x, x.square() - 1, 0 * x}).softmax(1);
  };
  auto generator = seeded_generator(1);
  const auto model =
      predictor_of(table_of({a, chances(a).multinomial(1, false, generator).flatten()}),
                   {.levels = {{}, {"p", "q", "r"}}});
  const auto x = at::linspace(-1.5, 1.5, 7, at::kDouble);
  const auto found = model.predict(x.unsqueeze(1));
  EXPECT_TRUE(near(found.probabilities, chances(x), 0.08));
  EXPECT_TRUE(found.estimate.flatten().equal(found.probabilities.argmax(1).to(at::kDouble)));
  EXPECT_TRUE(
      near(densities_at(model, 0, at::arange(3, at::kDouble)), found.probabilities[3], 1e-9));
  EXPECT_GT(scalar(model.anomaly(row_of({0, 3}))), 3) << "a new level";
}

TEST(Predictor, TwoTargetsAreModelledJointly) {
  const auto a = normals(5000, 0);
  const auto shared = normals(5000, 1);
  const auto rows = table_of({a, a + shared, shared - a + 0.5 * normals(5000, 2)});
  rows.slice(0, 0, 100).select(1, 2).fill_(NAN);
  const auto model = predictor_of(rows, {.steps = 2000}, 2);
  const auto draws = model.sample_targets(at::ones({3000, 1}, at::kDouble));
  EXPECT_TRUE(near(draws.mean(0), at::tensor({1.0, -1.0}), 0.1));
  // Their difference has a deviation of 0.5, where separate models would give it 1.5.
  EXPECT_NEAR(scalar((draws.diff(1, 1) + 2).abs().median()) / 0.6745, 0.5, 0.15);
}

/// Left or right of the heading `a`, on a thin arc.
Tensor swerves(std::int64_t count, std::uint64_t seed) {
  const auto a = uniforms(count, seed) - 0.5;
  const auto side = 2 * (uniforms(count, seed + 1) < 0.7).to(at::kDouble) - 1;
  const auto angle = a + side * (1.2 + 0.15 * normals(count, seed + 2));
  const auto radius = 1 + 0.02 * normals(count, seed + 3);
  return table_of({a, radius * angle.cos(), radius * angle.sin()});
}

TEST(Predictor, TheModeIsTheLikelierActionAndTheEstimateCanOccur) {
  const auto model = predictor_of(swerves(1400, 0), {.steps = 1000}, 2);
  const auto a = at::linspace(-0.3, 0.3, 5, at::kDouble).unsqueeze(1);
  const auto mode = model.predict(a, 0.9, "mode").estimate;
  EXPECT_TRUE(near(mode, at::cat({(a + 1.2).cos(), (a + 1.2).sin()}, 1), 0.15));
  EXPECT_TRUE(model.predict(a).estimate.equal(mode));
  EXPECT_LT(scalar(model.predict(a, 0.9, "mean").estimate.norm(2, 1).max()), 0.7);
  EXPECT_TRUE(
      near(model.predict(a, 0.9, "median").estimate, model.quantiles(a, {0.5}).squeeze(2), 1e-12));
  const auto draws = model.sample_targets(a[2].expand({300, 1}));
  EXPECT_GT(scalar(model.log_prob(at::cat({a, mode}, 1))[2]) + 0.05,
            scalar(model.log_prob(at::cat({0 * draws.slice(1, 1), draws}, 1)).max()));
  EXPECT_THAT(refusal([&] { std::ignore = model.predict(a, 0.9, "best"); }), HasSubstr("mode"));
}

TEST(Predictor, TheEstimateIsNotTheEmptyMiddleOfARing) {
  // The model leaves its middle a few hundredths of the density of a Gaussian of its spread.
  const auto angles = 2 * std::numbers::pi * uniforms(1400, 0);
  const auto rows = table_of({normals(1400, 1), angles.cos() + 0.22 * normals(1400, 2),
                              angles.sin() + 0.22 * normals(1400, 3)});
  const auto found = predictor_of(rows, {.hidden = {64, 64}, .steps = 1000}, 2)
                         .predict(rows.slice(0, 0, 50).slice(1, 0, 1));
  EXPECT_GT(scalar(found.estimate.norm(2, 1).median()), 0.6);
}

TEST(Predictor, WarnsIfTargetsHaveTheWrongJointShape) {
  const auto model =
      predictor_of(swerves(1400, 0), {.potential = "mixture", .base = "gaussian"}, 2);
  EXPECT_THAT(warnings_of(model), Contains("joint"));
}

TEST(Predictor, ManyTargetsThatGoCloselyTogetherKeepThat) {
  const auto rows = [](std::uint64_t seed) {
    const auto a = normals(1400, seed).unsqueeze(1);
    const auto steps =
        normals(6L * 1400, seed + 1).view({-1, 6}) * at::tensor({1.0, .1, .1, .1, .1, .1});
    return at::cat({a, a + steps.cumsum(1)}, 1);
  };
  const auto model = predictor_of(rows(0), {.steps = 1000}, 6);
  const double truth = -3 * std::log(2 * std::numbers::pi * std::numbers::e) - 5 * std::log(0.1);
  EXPECT_NEAR(scalar(model.log_prob(rows(5)).mean()), truth, 0.4);
  EXPECT_THAT(warnings_of(model), Not(Contains("joint")));
}

TEST(Predictor, WeightsCountRows) {
  const auto is_high = uniforms(600, 0) < 0.5;
  const auto model = predictor_of(table_of({normals(600, 1), is_high}),
                                  {.steps = 100,
                                   .levels = {{}, {"low", "high"}},
                                   .weights = to_vector(1 + 3 * is_high.to(at::kDouble))});
  EXPECT_NEAR(scalar(model.predict(normals(50, 2).unsqueeze(1)).probabilities.select(1, 1).mean()),
              0.8, 0.06);
}

TEST(Predictor, HeavyWeightsDoNotMakeNoiseLookLikeASignal) {
  // The check is at two standard errors, so chance passes it for one table in a few dozen.
  int warned = 0;
  for (const std::uint64_t seed : {0, 2, 4, 6, 8, 10}) {
    const auto model = predictor_of(table_of({normals(60, seed), normals(60, seed + 1)}),
                                    {.weights = std::vector(60, 50.0)});
    warned += testing::Value(warnings_of(model), Contains("constant")) ? 1 : 0;
    EXPECT_GT(model.summary().validation_log_likelihood.error, 0.05);
  }
  EXPECT_GE(warned, 4);
}

TEST(Predictor, ALevelThatNoLabelledRowHasIsNew) {
  const auto level = at::arange(300) % 3;
  const auto model = predictor_of(
      table_of({level, 0 * level, (level + normals(300, 0)).masked_fill(level == 2, NAN)}),
      {.steps = 20, .levels = {{"a", "b", "c"}, {"u"}, {}}});
  const auto found =
      model.predict(at::tensor({2.0, 0.0, 3.0, 0.0, 1.0, 1.0, 1.0, 0.0}).view({4, 2}));
  EXPECT_THAT(to_vector(found.outside), ElementsAre(1, 1, 1, 0));
  EXPECT_NEAR(scalar(found.estimate[0]), scalar(found.estimate[1]), 1e-12);
}

TEST(Predictor, ReadsTheTimeBetweenTwoDates) {
  const auto start = (1.7e9 + 3e7 * uniforms(600, 0)).round();
  const auto minutes = 5 + 50 * uniforms(600, 1);
  const auto model =
      predictor_of(table_of({start, start + (60 * minutes).round(), minutes + normals(600, 2)}),
                   {.dates = {"x1", "x2"}});
  const auto later = model.predict(row_of({1.75e9, 1.75e9 + 1800}));
  EXPECT_NEAR(scalar(later.estimate), 30, 2);
  EXPECT_EQ(share(later.outside), 0);
  EXPECT_LT(scalar(model.explain(row_of({1.71e9, 1.71e9 + 1800})).abs().max()), 10);
  EXPECT_EQ(share(model.predict(row_of({1.8e9, 1.8e9 + 1800})).outside), 1) << "years later";
}

TEST(Predictor, WarnsOfALeakAndOfNoSignal) {
  const auto rows = linear_rows(600, 0);
  EXPECT_THAT(warnings_of(predictor_of(rows.index_select(1, at::tensor({2L, 3L})))),
              ElementsAre("constant"));
  // A total that the target is most of, but not exactly the rest of.
  const auto y = rows.select(1, 3);
  const auto extra = 0.4 * normals(600, 7);
  const auto total =
      predictor_of(table_of({rows.select(1, 0), extra, y + extra + 0.1 * normals(600, 9), y}));
  EXPECT_EQ(total.summary().checks[0].name, "leak");
  EXPECT_THAT(total.summary().checks[0].columns, ElementsAre("x3"));
  const auto honest = predictor_of(table_of(
      {rows.select(1, 0), extra, 3 * rows.select(1, 0) + extra / 2 + 0.4 * normals(600, 9)}));
  EXPECT_THAT(warnings_of(honest), IsEmpty());
  const auto sum = predictor_of(table_of({y, 5 * extra, normals(600, 8), y + 5 * extra}));
  EXPECT_THAT(sum.summary().checks[0].columns, ElementsAre("x1", "x2"));
  const auto copies = predictor_of(table_of({y > 0, y <= 0, extra, y > 0}),
                                   {.steps = 30, .levels = {{}, {"a", "b"}, {}, {"no", "yes"}}});
  EXPECT_THAT(copies.summary().checks[0].columns, ElementsAre("x1", "x2"));
}

TEST(Predictor, ResumesToTheSameModelAndOpensAgain) {
  const Scratch folder;
  const auto rows = linear_rows(1600, 0);
  TrainOptions options{.steps = 80, .checkpoint = folder / "checkpoint"};
  const auto whole = predictor_of(rows, options);
  options.progress = [](const Progress& progress) { return progress.done < 40; };
  EXPECT_EQ(predictor_of(rows, options).summary().stop_reason, StopReason::interrupted);
  options.progress = nullptr;
  options.resume = true;
  predictor_of(rows, options).save(folder / "m.pt");
  EXPECT_TRUE(near(Model::load(folder / "m.pt").log_prob(rows), whole.log_prob(rows), 1e-9));
}

TEST(Predictor, ACorrectionThatOnlyKnowsItsRowsByHeartIsNotKept) {
  // So many inputs tell every row apart.
  const auto rows = [](std::int64_t count, std::uint64_t seed) {
    const auto x = normals(60 * count, seed).view({count, 60});
    return at::cat({x, (x.select(1, 0) + normals(count, seed + 1)).unsqueeze(1)}, 1);
  };
  const auto training = rows(1800, 0);
  const auto model = predictor_of(training, {.steps = 1500});
  const auto base = predictor_of(training, {.potential = "mixture", .steps = 1500});
  const auto x = rows(3000, 2);
  EXPECT_GT(scalar((model.log_prob(x) - base.log_prob(x)).mean()), -0.03);
  EXPECT_LT(model.summary().gain.value, 0.05);
}

}  // namespace
}  // namespace ergon::test
