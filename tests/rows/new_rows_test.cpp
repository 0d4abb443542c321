// Predictors on later rows and on new groups.

#include "tests/support/predictors.hpp"

namespace ergon::test {
namespace {

Predictions predictions_of(const Model& model) {
  return model.summary().predictions.value_or(Predictions());
}

/// A date, an input, and a target whose level wanders. It has one distribution at all times.
Tensor wandering_rows(std::int64_t count, std::uint64_t seed) {
  auto level = normals(count, seed);
  const auto values = values_of(level);
  for (std::size_t t = 1; t < values.size(); ++t)
    values[t] = 0.95 * values[t - 1] + 0.31 * values[t];
  const auto a = normals(count, seed + 1);
  return table_of({1.7e9 + 86400 * at::arange(count, at::kDouble), a,
                   a + level + 0.1 * normals(count, seed + 2)});
}

/// A patient, their height, a dose, and a response with a level of the patient's own.
Tensor visits(std::int64_t patients, std::int64_t each, std::uint64_t seed) {
  const auto of_patient = [&](const Tensor& values) { return values.repeat_interleave(each); };
  const auto dose = normals(patients * each, seed);
  return table_of(
      {of_patient(at::arange(patients)), of_patient(normals(patients, seed + 1)), dose,
       dose + of_patient(normals(patients, seed + 2)) + 0.2 * normals(patients * each, seed + 3)});
}

TEST(NewRows, LaterRowsValidateWhereThereIsADate) {
  const auto rows = wandering_rows(5000, 0);
  const auto model = predictor_of(rows.slice(0, 0, 2500), {.dates = {"x1"}});
  EXPECT_THAT(predictions_of(model).validated_on, HasSubstr("later rows, by \"x1\""));
  EXPECT_NEAR(predictions_of(model).model.at(0).rmse.value_or(0), 1.2, 0.55);
  EXPECT_GT(coverage_of(model, rows.slice(0, 2500, 3700)), 0.75);
  EXPECT_LT(share(model.predict(rows.slice(0, 2500)).outside), 0.03);
  EXPECT_EQ(model.summary().training_rows, 2500);
  const auto found = model.predict(rows.index_select(0, at::tensor({1000L, 4999L})));
  EXPECT_GT(scalar((found.high - found.low).diff(1, 0)), 0);
}

TEST(NewRows, ATrendThatHeldIsCarriedOn) {
  const auto days = at::arange(600, at::kDouble);
  const auto rows = table_of({1.7e9 + 86400 * days, days / 30 + normals(600, 0)});
  const auto model = predictor_of(rows.slice(0, 0, 500), {.steps = 1000, .dates = {"x1"}});
  const auto later = model.predict(rows.slice(0, -1));
  EXPECT_LT(scalar(later.low), 20);
  EXPECT_GT(scalar(later.high), 20);
  EXPECT_GT(coverage_of(model, rows.slice(0, 500)), 0.75);
}

TEST(NewRows, ResidualsThatFollowEachOtherShowAnOrder) {
  const auto rows = wandering_rows(1000, 0).slice(1, 1);
  const auto validated_on = [](const Tensor& x, const char* order) {
    return predictions_of(predictor_of(x, {.steps = 100, .order = order})).validated_on;
  };
  EXPECT_THAT(validated_on(rows, ""), HasSubstr("in the order of the file"));
  EXPECT_THAT(validated_on(rows, "none"), HasSubstr("at random"));
  EXPECT_THAT(validated_on(rows.index_select(0, normals(1000, 9).argsort()), ""),
              HasSubstr("at random"));
  EXPECT_THAT(validated_on(rows.index_select(0, rows.select(1, 1).argsort()), ""),
              HasSubstr("at random"))
      << "sorted by its target";
}

TEST(NewRows, WholeGroupsValidateAndCalibrate) {
  const auto rows = visits(200, 10, 0);
  const auto model =
      predictor_of(rows.slice(1, 1), {.steps = 1500, .groups = to_vector(rows.select(1, 0))});
  EXPECT_THAT(predictions_of(model).validated_on, HasSubstr("whole groups"));
  EXPECT_NEAR(predictions_of(model).model.at(0).rmse.value_or(0), 1.05, 0.3);
  EXPECT_NEAR(coverage_of(model, visits(3000, 1, 5).slice(1, 1)), 0.9, 0.09);
}

TEST(NewRows, AKnownGroupIsPredictedSharplyAndANewOneWidely) {
  std::vector<std::string> names(200);
  for (int i = 100; auto& name : names) name = fmt::format("P{}", i++);
  const auto rows = visits(200, 10, 0);
  const auto model = predictor_of(rows, {.steps = 1000, .levels = {names, {}, {}, {}}});
  const auto others = visits(3000, 1, 5).index_fill(1, at::tensor({0L}), 200);
  EXPECT_GT(coverage_of(model, others), 0.78);
  const auto width = [&](const Tensor& x) {
    const auto found = model.predict(x);
    return scalar((found.high - found.low).mean());
  };
  EXPECT_LT(width(rows), width(others) / 2);
}

TEST(NewRows, GivenRowsValidateAndAreNotLearnt) {
  const auto rows = [](double noise, std::uint64_t seed) {
    const auto a = normals(1000, seed);
    return table_of({a, a + noise * normals(1000, seed + 1)});
  };
  const auto model = predictor_of(at::cat({rows(0.3, 0), rows(1, 2)}), {.validation_rows = 1000});
  EXPECT_EQ(model.summary().training_rows, 1000);
  EXPECT_NEAR(predictions_of(model).model.at(0).rmse.value_or(0), 1, 0.1);
  EXPECT_NEAR(coverage_of(model, rows(1, 4)), 0.9, 0.05);
}

}  // namespace
}  // namespace ergon::test
