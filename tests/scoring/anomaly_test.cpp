#include "rows/model.hpp"
#include "tests/support/columns.hpp"

namespace ergon::test {
namespace {

constexpr std::int64_t kColumns = 6;

/// Six columns that follow two hidden ones.
Tensor related_rows(std::int64_t count, std::uint64_t seed) {
  const auto angles = at::arange(kColumns, at::kDouble) / 2;
  const auto mixed =
      normals(2 * count, seed).view({-1, 2}).mm(at::stack({angles.cos(), angles.sin()}));
  return (mixed + 0.15 * normals(count * kColumns, seed + 100).view_as(mixed)) * (1 + 10 * angles);
}

/// Each row with its cell in column `row % kColumns` moved, by less than the column's range.
Tensor corrupted(const Tensor& x) {
  const auto places = at::arange(x.size(0)).remainder(kColumns).unsqueeze(1);
  const auto moves = -2 * x.sign() * x.std(at::IntArrayRef{0});
  return x.scatter_add(1, places, moves.gather(1, places));
}

Model quick(const Tensor& rows, TrainOptions options = {}) {
  options.steps = 0;
  return train(rows, options).model;
}

const Model& related_model() {
  static const auto model = quick(related_rows(1000, 0));
  return model;
}

TEST(Anomaly, IsTheShareOfNormalRowsThatAreAsStrange) {
  const auto anomaly = related_model().anomaly(related_rows(10000, 1));
  EXPECT_NEAR(share(anomaly > 1), 0.11, 0.04);
  EXPECT_NEAR(share(anomaly > 2), 0.011, 0.008);
  EXPECT_LT(share(anomaly > 3), 0.003);
}

TEST(Anomaly, KeepsOrderingRowsPastTheFloorOfThePValue) {
  const auto far =
      at::logspace(2, 8, 7, 10, at::kDouble).unsqueeze(1) * row_of({1, -1, 1, -1, 1, -1});
  EXPECT_EQ(scalar(related_model().p_value(far).diff().abs().max()), 0);
  EXPECT_GT(scalar(related_model().anomaly(far).diff().min()), 1);
}

TEST(Anomaly, IsCalibratedOnFewRows) {
  double alarms = 0;
  // One fit's share has a deviation of 0.02.
  for (int seed = 0; seed < 40; ++seed)
    alarms += share(quick(related_rows(60, seed)).anomaly(related_rows(1000, 50)) > 2) / 40;
  EXPECT_LT(alarms, 0.03);
}

TEST(Anomaly, HoldsWithMissingCells) {
  for (const auto& kept : {std::vector{0, 1, 2, 3, 4}, {0, 1, 2}}) {
    const auto hidden =
        at::ones({kColumns}, at::kBool).index_fill_(0, at::tensor(kept).to(at::kLong), false);
    const auto x = related_rows(3000, 2);
    EXPECT_NEAR(share(related_model().anomaly(x.masked_fill(hidden, NAN)) > 2), 0.013, 0.012);
    const auto faults = corrupted(x).slice(0, 1, 600, kColumns);
    EXPECT_GT(share(related_model().anomaly(faults.masked_fill(hidden, NAN)) > 2), 0.95);
  }
  EXPECT_EQ(scalar(related_model().anomaly(at::full({1, kColumns}, NAN))), 0);
}

TEST(Anomaly, RanksIncompleteRowsRightlyUnderAModelThatIsTooSureOfItself) {
  // Its own draws lack the heavy tail.
  const auto rows = [](std::int64_t count, int seed) {
    return normals(count * 12, seed).view({count, 12}) *
           (0.5 * normals(count, seed + 1)).exp().unsqueeze(1);
  };
  const auto model = quick(rows(2000, 0), {.base = "gaussian", .preprocess = "whiten"});
  const auto holed = rows(3000, 2).index_fill(1, at::arange(2), NAN);
  EXPECT_NEAR(share(model.p_value(holed) < 0.05), 0.05, 0.05);
}

TEST(Anomaly, IsNotBlindedByFaultsInTheTrainingRows) {
  const auto fault = [](int seed) { return related_rows(30, seed) + row_of({8, 0, 0, 0, 0, 0}); };
  const auto rows = at::cat({related_rows(970, 0), fault(1)});
  const auto model = quick(rows.index_select(0, uniforms(1000, 5).argsort()));
  EXPECT_THAT(model.summary().notices, Contains(has_code("suspects_hidden")));
  EXPECT_GT(share(model.anomaly(fault(2)) > 2), 0.95);
  EXPECT_LT(share(model.anomaly(related_rows(3000, 3)) > 2), 0.025);
}

TEST(Anomaly, ARareLevelIsNoFaultButAWrongOrNewOneIs) {
  const auto kind = (uniforms(1500, 0) < 0.03).to(at::kDouble);
  const auto model = quick(table_of({kind, 6 * kind + normals(1500, 1), normals(1500, 2)}),
                           {.levels = {{"common", "rare"}, {}, {}}});
  EXPECT_LT(scalar(model.anomaly(row_of({1, 6, 0}))), 2);
  EXPECT_GT(scalar(model.anomaly(row_of({0, 6, 0}))), 2);
  EXPECT_GT(scalar(model.anomaly(row_of({2, 0, 0}))), 2);
}

TEST(Anomaly, ANewValueIsNoAlarmWhereTrainingRowsOftenHaveOneButAChangedConstantIs) {
  // Counts with long tails, and a constant.
  const auto counts = [](std::int64_t rows, int seed) {
    return at::constant_pad_nd(
        (1.5 * uniforms(20 * rows, seed).pow(-0.25)).floor().view({rows, 20}), {0, 1}, 7);
  };
  const auto model = quick(counts(200, 0));
  const auto x = counts(2000, 1);
  EXPECT_LT(share(model.anomaly(x) > 2), 0.04);
  EXPECT_GT(share(model.anomaly(x + at::eye(21)[20]) > 2), 0.99);
}

TEST(Anomaly, ALongDelayIsAFaultButALaterDateIsNot) {
  const auto orders = [](std::int64_t count, int seed, double first_day, double delay) {
    const auto ordered = (first_day + 600 * uniforms(count, seed)).floor();
    const auto delivered = ordered + (delay + 6 * uniforms(count, seed + 1)).floor();
    // Its wide range of prices hides the delay from the energy.
    return table_of({86400 * ordered, 86400 * delivered, (3 * normals(count, seed + 2)).exp()});
  };
  const auto model = quick(orders(2000, 0, 19000, 1), {.dates = {"x1", "x2"}});
  EXPECT_LT(share(model.anomaly(orders(1000, 10, 19600, 1)) > 2), 0.04);
  const auto late = orders(200, 20, 19000, 30);
  EXPECT_GT(share(model.anomaly(late) > 3), 0.99);

  const Scratch folder;
  model.save(folder / "m.pt");
  EXPECT_TRUE(near(Model::load(folder / "m.pt").anomaly(late), model.anomaly(late), 1e-9));
}

TEST(Anomaly, AFittedModelGoesByItsEnergy) {
  // Half the squared distance of two standard normals is exponential.
  const auto model = fit(normals(4000, 0).view({-1, 2}), {.family = "gaussian"}).model;
  EXPECT_TRUE(near(model.anomaly(at::tensor({2.0, 0.0, 0.0, 6.0}).view({2, 2})),
                   at::tensor({2.0, 18.0}) / std::log(10), 0.2));
}

TEST(Blame, NamesTheCorruptedCellAndWhatWasExpected) {
  const auto clean = related_rows(300, 4);
  const auto scorer = related_model().stored().scorer();
  scorer->score(corrupted(clean), {});
  const auto blame = scorer->blame(at::arange(300));
  EXPECT_GT(share(blame.columns == at::arange(300).remainder(kColumns)), 0.95);
  EXPECT_GT(share(blame.is_alone), 0.9);
  const auto truth = clean.gather(1, blame.columns.unsqueeze(1)).squeeze(1);
  EXPECT_GT(share((truth > blame.low) & (truth < blame.high)), 0.93);
}

TEST(Blame, SaysWhenNoSingleColumnExplainsARow) {
  const auto scorer = related_model().stored().scorer();
  scorer->score(related_rows(50, 5) + row_of({5, 0, 0, 0, -100, 0}), {});
  EXPECT_EQ(share(scorer->blame(at::arange(50)).is_alone), 0);
}

TEST(Blame, SparesACellThatAnotherVouchesFor) {
  // An item gives its list price, which the price paid never passes.
  const auto item = (12 * uniforms(2000, 0)).floor();
  const auto listed = 10 + 3.7 * item.square();
  const auto paid = listed * (1.2 - 0.6 * uniforms(2000, 1)).clamp_max(1);
  const auto model =
      quick(table_of({item, listed, paid}),
            {.levels = {{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"}, {}, {}}});
  const auto scorer = model.stored().scorer();
  scorer->score(table_of({item, listed, listed + 2}).slice(0, 0, 50), {});
  EXPECT_EQ(share(scorer->blame(at::arange(50)).columns == 1), 0);
}

TEST(Blame, WorksOnAWideTable) {
  const auto wide = [](int seed) {
    return normals(800, seed).unsqueeze(1) + 0.3 * normals(24000, seed + 9).view({-1, 30});
  };
  const auto model = quick(wide(0));
  const auto scorer = model.stored().scorer();
  scorer->score(wide(1).slice(0, 0, 30) + 3 * at::eye(30), {});
  EXPECT_EQ(share(scorer->blame(at::arange(30)).columns == at::arange(30)), 1);
}

}  // namespace

}  // namespace ergon::test
