#include <chrono>

#include "tests/support/columns.hpp"

namespace ergon::test {
namespace {

constexpr double kDay = 86400;
constexpr double kStart = 19723 * kDay;

/// An order's time, its delivery within the hour, its kind and its size.
Tensor orders(double first_day, double days, std::uint64_t seed) {
  const auto time = (kStart + kDay * (first_day + days * uniforms(1500, seed))).round();
  const auto kind = uniforms(1500, seed + 1) < 0.4;
  return table_of({time, time + (600 + 3000 * uniforms(1500, seed + 2)).round(), kind,
                   4 * kind + normals(1500, seed + 3)});
}

class LaterDates : public testing::TestWithParam<double> {};

// Spans whose weeks are one value, a few levels, and a coordinate.
INSTANTIATE_TEST_SUITE_P(Days, LaterDates, testing::Values(3.0, 40.0, 1500.0));

TEST_P(LaterDates, AreOrdinaryAndHideNoOtherFault) {
  const auto model =
      train(orders(0, GetParam(), 0), {.columns = {"ordered", "delivered", "kind", "size"},
                                       .steps = 0,
                                       .levels = {{}, {}, {"a", "b"}, {}},
                                       .dates = {"ordered", "delivered"}})
          .model;
  const auto later = orders(GetParam() + 1, 900, 10);
  const auto with = [&](std::int64_t column, double value) {
    return later.index_fill(1, at::tensor({column}), value);
  };
  EXPECT_LT(share(model.anomaly(later) > 2), 0.04);
  EXPECT_LT(share(model.p_value(later) < 0.05), 0.12);
  EXPECT_LT(share(model.anomaly(with(3, NAN).slice(0, 0, 500)) > 2), 0.05);
  EXPECT_GT(share(model.anomaly(with(2, 2)) > 2), 0.95);
  EXPECT_GT(share(model.anomaly(orders(-900 - 2 * GetParam(), 10, 20)) > 2), 0.9);

  const auto some = later.slice(0, 0, 50);
  const auto errors = [&](std::int64_t column) {
    return scalar((model.impute(with(column, NAN).slice(0, 0, 50)).mean - some)
                      .select(1, column)
                      .abs()
                      .mean());
  };
  EXPECT_LT(errors(1), 3000);
  EXPECT_LT(errors(3), 1.2);
}

TEST_P(LaterDates, TakeTheirYearAndMonthWithThem) {
  const auto with_calendar = [](const Tensor& rows) {
    std::vector<double> cells;
    for (const double time : to_vector(rows.select(1, 0))) {
      const std::chrono::year_month_day day(
          std::chrono::sys_days(std::chrono::days(static_cast<int>(time / kDay))));
      cells.push_back(static_cast<int>(day.year()));
      cells.push_back(static_cast<unsigned>(day.month()));
    }
    return at::cat({rows, at::tensor(cells).view({-1, 2})}, 1);
  };
  const auto rows = with_calendar(orders(0, GetParam(), 0));
  const auto model = train(rows, {.steps = 0, .dates = {"x1", "x2"}}).model;
  EXPECT_LT(share(model.anomaly(with_calendar(orders(GetParam() + 1, 900, 10))) > 2), 0.04);
  // Within the dates of training they are judged as any column is.
  EXPECT_GT(share(model.anomaly(rows.index_fill(1, at::tensor({4L}), 2031)) > 2), 0.95);
}

TEST(LaterDate, HidesNoFaultInAPriceThatChangesEachMonth) {
  const auto priced = [](const Tensor& rows, const Tensor& price) {
    return at::cat({rows, price.unsqueeze(1)}, 1);
  };
  const auto rows = orders(0, 120, 0);
  const auto months = at::bucketize(rows.select(1, 0).contiguous(),
                                    kStart + kDay * at::tensor({31.0, 60.0, 91.0}), false, true);
  const auto prices = at::tensor({9.5, 9.75, 10.5, 10.25}).take(months);
  const auto model = train(priced(rows, prices), {.steps = 0, .dates = {"x1", "x2"}}).model;
  const auto later = orders(121, 900, 10);
  EXPECT_GT(share(model.anomaly(priced(later, 100 * prices)) > 2), 0.95);
}

}  // namespace
}  // namespace ergon::test
