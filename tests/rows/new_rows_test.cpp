// Predictors on later rows and on new groups.

#include "rows/inputs/model.hpp"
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
  const auto found = model.predict(rows);
  const auto widths = (found.high - found.low).view({2, -1}).mean(1);
  EXPECT_GT(scalar(widths[1]), scalar(widths[0]));
}

TEST(NewRows, ATrendThatHeldIsCarriedOn) {
  // Every later row shares the slope's error, so it takes many rows to make that small.
  const auto days = at::arange(2400, at::kDouble);
  const auto rows = table_of({1.7e9 + 86400 * days, days / 120 + normals(2400, 0)});
  const auto model = predictor_of(rows.slice(0, 0, 2000), {.steps = 1000, .dates = {"x1"}});
  const auto later = model.predict(rows.slice(0, -1));
  EXPECT_LT(scalar(later.low), 20);
  EXPECT_GT(scalar(later.high), 20);
  EXPECT_GT(coverage_of(model, rows.slice(0, 2000)), 0.75);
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
  EXPECT_LT(share(model.anomaly(rows(1, 4)) > 2), 0.05);
}

TEST(NewRows, ACalendarThatOnlyNamesPastDaysIsForgotten) {
  // Each day has a level of its own, and there are eight rows a day.
  const auto day = at::arange(3200).floor_divide(8);
  const auto a = normals(3200, 0);
  const auto rows =
      table_of({2020 + day.floor_divide(120), 1 + day.floor_divide(10).remainder(12),
                1 + day.remainder(10), a, a + normals(400, 1).take(day) + 0.1 * normals(3200, 2)});
  const auto model = train(rows.slice(0, 0, 2400), {.columns = {"year", "month", "day", "a", "y"},
                                                    .potential = "mixture",
                                                    .targets = {"y"}})
                         .model;
  const auto later = rows.slice(0, 2400);
  EXPECT_LT(scalar((model.predict(later).estimate - later.slice(1, 3, 4)).square().mean().sqrt()),
            0.6);
  EXPECT_GT(coverage_of(model, later), 0.78);
}

TEST(NewRows, AMistypedDateDoesNotHideThatRowsAreLater) {
  const auto rows = wandering_rows(1500, 0);
  const auto typed = rows.slice(0, 0, 1000).clone();
  typed[500][0] += 3e9;
  const auto model = predictor_of(typed, {.dates = {"x1"}});
  EXPECT_THAT(predictions_of(model).validated_on, HasSubstr("later rows"));
  // The later rows have only a dozen independent levels, so compare with the table as it should be.
  const auto clean = predictor_of(rows.slice(0, 0, 1000), {.dates = {"x1"}});
  EXPECT_GT(coverage_of(model, rows.slice(0, 1000)),
            std::min(0.85, coverage_of(clean, rows.slice(0, 1000))) - 0.15);
}

TEST(NewRows, ANumberedSubjectIsAGroupWhoseOwnCellsAreNotStored) {
  auto rows = visits(60, 8, 0);
  rows.select(1, 2).copy_(at::arange(480).remainder(8));
  rows.select(1, 3).add_(3 * rows.select(1, 2));
  const auto model =
      train(rows, {.columns = {"PATNO", "height", "visit", "y"}, .targets = {"y"}}).model;
  const auto found = predictions_of(model);
  EXPECT_THAT(found.validated_on, HasSubstr("whole groups by \"PATNO\""));
  EXPECT_EQ(found.inputs.at(0).column, "visit");
  EXPECT_NEAR(scalar(model.explain(row_of({30, 0, 3.5}))[0][0][2]), 0, 1.5);

  const auto& map = dynamic_cast<const Predictor&>(model.stored()).input_map();
  const auto heights = (map.parts_of(rows) * map.scales).narrow(1, 1, 1);
  EXPECT_GT(scalar((heights - map.centroids.select(1, 1)).abs().min()), 1e-9);
}

TEST(NewRows, ARunThatIsStoppedInItsTrialsSaysSo) {
  const auto stops = [](const Progress& progress) { return !progress.stage.starts_with("trying"); };
  EXPECT_EQ(predictor_of(wandering_rows(600, 0), {.progress = stops, .dates = {"x1"}})
                .summary()
                .stop_reason,
            StopReason::interrupted);
}

}  // namespace
}  // namespace ergon::test
