#include "rows/model.hpp"
#include "tests/support/logs.hpp"

namespace ergon::test {
namespace {

const Model& steady_model() {
  static const auto model = linear_model(steady_log(3000, 0));
  return model;
}

double alarms(const Model& model, const Tensor& x, std::int64_t first = 0,
              std::int64_t count = -1) {
  return share(model.anomaly(x).narrow(0, first, count < 0 ? x.size(0) - first : count) > 2);
}

TEST(Log, HasTheTrueConditionalDensity) {
  auto x = steady_log(2000, 1);
  const auto noise = (x.slice(0, 1) - kMemory * x.slice(0, 0, -1)).slice(0, 1).t();
  const auto standard = [](const Tensor& z) {
    return -z.square() / 2 - std::log(2 * std::numbers::pi) / 2;
  };
  const auto others = standard(noise[1]) + standard(noise[3]);
  const auto whole = others + standard((noise[2] - 0.6 * noise[1]) / 0.8) - std::log(0.8);
  EXPECT_NEAR(scalar((steady_model().log_prob(x).slice(0, 2) - whole).mean()), 0, 0.03);
  EXPECT_NEAR(share(steady_model().p_value(x) < 0.05), 0.05, 0.02);

  // A missing cell is integrated out.
  x.slice(0, 2, std::nullopt, 10).select(1, 2).fill_(NAN);
  const auto errors =
      (steady_model().log_prob(x).slice(0, 2) - others).slice(0, 0, std::nullopt, 10);
  EXPECT_NEAR(scalar(errors.mean()), 0, 0.04);
  EXPECT_LT(scalar(errors.std()), 0.2);
}

TEST(Log, CatchesJoltsShiftsAndUnrestButFewHealthyRows) {
  const auto x = steady_log(3000, 2);
  EXPECT_LT(alarms(steady_model(), x), 0.015);
  EXPECT_EQ(alarms(steady_model(), shifted(x, 3, 500, 1, 9), 500, 1), 1);
  // Each row of the shift is within three deviations, and it stays in view.
  EXPECT_GT(alarms(steady_model(), shifted(x, 1, 500, 300, 4), 520, 280), 0.8);
  EXPECT_LT(alarms(steady_model(), shifted(x, 1, 500, 300, 40), 850), 0.02);
  auto restless = x.clone();
  restless.narrow(0, 500, 200).select(1, 3) += 2.5 * normals(200, 3);
  EXPECT_GT(alarms(steady_model(), restless, 520, 180), 0.8);
}

TEST(Log, SlowDriftIsNoFault) {
  auto x = steady_log(6000, 3);
  x.select(1, 1) += x.select(1, 0) / 300;
  x.select(1, 3) += 4 * (x.select(1, 0) / 900).sin();
  const auto model = linear_model(x.slice(0, 0, 3000));
  EXPECT_THAT(model.summary().notices, Contains(has_code("drifting")));
  const auto later = x.slice(0, 3000);
  EXPECT_LT(alarms(model, later), 0.02);
  EXPECT_GT(alarms(model, shifted(later, 1, 1000, 100, 6), 1000, 100), 0.6);
}

TEST(Log, MissingCellsAndSkippedRowsRaiseNoAlarms) {
  const auto holed = [](const Tensor& x, int seed) {
    x.slice(1, 1).masked_fill_(uniforms(3 * x.size(0), seed).view({-1, 3}) < 0.15, NAN);
    return x.index({uniforms(x.size(0), seed + 1) > 0.02});
  };
  const auto x = holed(steady_log(2000, 4), 0);
  for (const auto& model : {steady_model(), linear_model(holed(steady_log(3000, 0), 2))}) {
    EXPECT_LT(alarms(model, x), 0.02);
    EXPECT_GT(alarms(model, shifted(x, 1, 500, 200, 6), 520, 180), 0.8);
  }
}

TEST(Log, AGapOrARestartForgetsThePast) {
  const auto x = shifted(steady_log(200, 5), 1, 50, 50, 20);
  const auto fresh = steady_model().log_prob(x.slice(0, 100));
  EXPECT_GT(scalar(steady_model().anomaly(x)[100]), 2);
  for (const double jump : {50.0, -100.0}) {
    const auto broken = shifted(x, 0, 100, 100, jump);
    EXPECT_TRUE(near(steady_model().log_prob(broken).slice(0, 100), fresh, 1e-9));
    // The shift's episode first has its quiet spell.
    EXPECT_LT(alarms(steady_model(), broken, 100 + Paging::kQuiet), 0.1);
  }
}

TEST(Log, AStateGivesTheSameRowByRowAndAfterSaving) {
  const auto x = shifted(shifted(steady_log(120, 6), 0, 40, 80, 3), 0, 90, 30, 100);
  x[20][2] = NAN;
  const Scratch folder;
  steady_model().save(folder / "m.pt");
  LogState state(Model::load(folder / "m.pt"));
  const auto expected = at::stack(
      {steady_model().log_prob(x), steady_model().p_value(x), steady_model().anomaly(x)}, 1);
  for (std::int64_t i = 0; i < x.size(0); ++i) {
    const auto own = state.step(x[i]);
    EXPECT_TRUE(near(at::tensor({own.log_density, own.p_value, own.anomaly}), expected[i], 1e-9))
        << i;
  }
  EXPECT_THAT(refusal([&] { state.step(x); }), HasSubstr("one row"));
  EXPECT_THAT(refusal([] { std::ignore = steady_model().sample(1); }),
              HasSubstr("cannot draw whole rows"));
}

Tensor two_machines(std::uint64_t seed) {
  const auto one = [&](int machine) {
    return at::cat({shifted(steady_log(1000, seed + machine), 1, 0, 1000, 30 * machine),
                    at::full({1000, 1}, machine, at::kDouble)},
                   1);
  };
  return at::stack({one(0), one(1)}, 1).flatten(0, 1);
}

TEST(Log, SeriesAreKeptApart) {
  const auto model = linear_model(two_machines(0), {.series = "x5"});
  EXPECT_NEAR(model.summary().validation_log_likelihood.value,
              steady_model().summary().validation_log_likelihood.value, 0.2);
  const auto x = two_machines(5);
  const auto ids = x.select(1, 4).to(at::kLong).contiguous();
  const auto together =
      model.stored().scorer()->score(x.slice(1, 0, 4), values_of<std::int64_t>(ids)).anomaly;
  EXPECT_TRUE(
      near(together.index({ids == 1}), model.anomaly(x.index({ids == 1}).slice(1, 0, 4)), 1e-9));
  EXPECT_LT(share(together > 2), 0.02);
  EXPECT_THAT(refusal([] { linear_model(two_machines(0).slice(1, 0, 4)); }), HasSubstr("`series`"));
}

TEST(Log, RowsOutOfOrderAreSortedButRestartsAreNot) {
  const auto x = steady_log(600, 0);
  const auto expected = linear_model(x).anomaly(x);
  for (const auto& rows :
       {x.flip(0), x.index_select(0, uniforms(600, 1).argsort()), x.roll(200, 0)})
    EXPECT_TRUE(near(linear_model(rows).anomaly(x), expected, 1e-9));
  EXPECT_THAT(linear_model(shifted(x, 0, 300, 300, -299.5)).summary().notices,
              Contains(HasSubstr("goes back once")));
  EXPECT_THAT(refusal([&] { linear_model(x * row_of({0, 1, 1, 1})); }), HasSubstr("never changes"));
  EXPECT_THAT(refusal([&] { linear_model(x.slice(0, 0, 30)); }), HasSubstr("at least 50"));
  EXPECT_THAT(refusal([&] { linear_model(x, {.weights = std::vector(x.size(0), 1.0)}); }),
              HasSubstr("`weights` does not work"));
}

TEST(Log, AModeExplainsItsNumbersAndAConstantMustHold) {
  const auto moded = [](int seed) {
    auto x = steady_log(3000, seed);
    const auto mode = (uniforms(3000, seed + 9) < 0.02).cumsum(0).remainder(2).to(at::kDouble);
    x.select(1, 1) += 50 * mode;
    return at::column_stack({x, mode, 0 * mode + 7});
  };
  const auto model = linear_model(moded(0), {.levels = {{}, {}, {}, {}, {"off", "on"}, {}}});
  const auto x = moded(1);
  EXPECT_LT(alarms(model, x), 0.02);
  for (const auto [column, amount] :
       {std::pair(1, 12.0), std::pair(4, 2 - scalar(x[900][4])), std::pair(5, 0.01)}) {
    const auto scorer = model.stored().scorer();
    EXPECT_GT(scalar(scorer->score(shifted(x, column, 900, 1, amount), {}).anomaly[900]), 2)
        << column;
    if (column != 4) EXPECT_EQ(scalar(scorer->blame(at::tensor({900L})).columns), column);
  }
}

TEST(Log, AShiftWithinAModeStaysInViewWhetherTheModeIsTextOrAFlag) {
  const auto moded = [](int seed, double when_on) {
    const auto mode = (uniforms(2000, seed + 9) < 0.02).cumsum(0).remainder(2).to(at::kDouble);
    return table_of(
        {at::arange(2000), mode * (when_on + normals(2000, seed)), normals(2000, seed + 1), mode});
  };
  for (const auto& levels : {Levels(), Levels{{}, {}, {}, {"off", "on"}}}) {
    const auto model = linear_model(moded(0, 10), {.levels = levels});
    EXPECT_LT(alarms(model, moded(2, 10)), 0.02);
    const auto high = moded(2, 16);
    EXPECT_GT(share(model.anomaly(high).index({high.select(1, 3) > 0}) > 2), 0.9);
  }
}

TEST(Log, AStepInASmoothNumberIsNotBlamedOnTheOthers) {
  const auto counting = [](int seed) {
    auto x = steady_log(2000, seed);
    x.select(1, 3).copy_((5 + uniforms(2000, seed)).cumsum(0));
    return x;
  };
  const auto model = linear_model(counting(0));
  const auto scorer = model.stored().scorer();
  const auto anomaly = scorer->score(shifted(counting(1), 3, 1000, 1000, -5000), {}).anomaly;
  const auto is_due_to_step = (anomaly > 2) & (model.anomaly(counting(1)) < 1.5);
  const auto rows = 1000 + is_due_to_step.slice(0, 1000, 1100).nonzero().flatten();
  EXPECT_GT(share(scorer->blame(rows).columns == 3), 0.9);
}

TEST(Log, AFaultInTheTrainingRowsDoesNotBlindIt) {
  const auto model = linear_model(shifted(steady_log(3000, 0), 1, 1000, 90, 12));
  EXPECT_THAT(model.summary().notices, Contains(HasSubstr("passing shift in \"x2\"")));
  EXPECT_GT(alarms(model, shifted(steady_log(1000, 1), 1, 500, 90, 12), 500, 90), 0.9);
}

TEST(Log, TheVerdictWarnsIfItsEndIsUnlikeItsStart) {
  EXPECT_THAT(steady_model().summary().checks[0].warning, IsEmpty());
  auto x = steady_log(2000, 0);
  x.slice(0, 1500).slice(1, 1) *= 3;
  EXPECT_THAT(linear_model(x).summary().checks[0].warning, HasSubstr("Expect false alarms"));
}

TEST(Log, TheNetworkLearnsCurvedDynamicsAndCanBeContinued) {
  const auto rows = curved_log(3000, 0);
  const auto linear = linear_model(rows);
  const auto model = train(rows, {.steps = 1200, .time = "x1"}).model;
  const auto later = curved_log(2000, 1);
  const double truth = -std::log(2 * std::numbers::pi * std::numbers::e * 0.04);
  EXPECT_GT(scalar(model.log_prob(later).mean()), truth - 0.2);
  EXPECT_LT(scalar(model.log_prob(later).mean()), truth + 0.08);
  EXPECT_LT(scalar(linear.log_prob(later).mean()), truth - 1.5);
  EXPECT_LT(alarms(model, later), 0.025);
  const auto found = [jolted = curved_log(20000, 2, 50)](const Model& judge) {
    return share(judge.anomaly(jolted).slice(0, 50, std::nullopt, 50) > 2);
  };
  EXPECT_GT(found(model), 0.85);
  EXPECT_LT(found(linear), 0.3);

  const Scratch folder;
  model.save(folder / "old.pt");
  const auto newer = train(curved_log(400, 3), {.steps = 20, .init = folder / "old.pt"}).model;
  EXPECT_THAT(newer.summary().notices, Contains(has_code("warm_start")));
  EXPECT_GT(scalar(newer.log_prob(later).mean()), truth - 0.25);
}

TEST(Log, ALevelFarOutsideTrainingIsAFaultFromTheFirstRow) {
  // The first number drifts to and fro, and the second is a random walk.
  const auto log = [](std::int64_t count, std::uint64_t seed) {
    const auto time = at::arange(count, at::kDouble);
    return table_of(
        {time, 8 * (time / 400).sin() + normals(count, seed), normals(count, seed + 1).cumsum(0)});
  };
  const auto rows = log(3000, 0);
  const auto model = linear_model(rows);
  const auto healthy = log(200, 2);
  EXPECT_LT(alarms(model, healthy), 0.15);
  for (const std::int64_t j : {1, 2}) {
    const auto [low, high] = rows.select(1, j).aminmax();
    const auto far = shifted(healthy, j, 0, 200, scalar(high + 2 * (high - low)));
    EXPECT_EQ(alarms(model, far), 1) << j;
  }
}

TEST(Log, ATotalMayGrowPastItsTraining) {
  const auto x = table_of({at::arange(6000), (1 + uniforms(6000, 0)).cumsum(0), normals(6000, 1)});
  EXPECT_LT(alarms(linear_model(x.slice(0, 0, 1000)), x, 1000), 0.05);
}

}  // namespace

}  // namespace ergon::test
