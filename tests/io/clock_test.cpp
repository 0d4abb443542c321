#include "io/clock.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

std::vector<double> steps(const std::vector<std::string>& cells) {
  io::Clock clock;
  std::vector<double> times;
  std::ranges::transform(cells, std::back_inserter(times),
                         [&](const auto& cell) { return clock.read(cell, {}).value_or(NAN); });
  return to_vector(at::tensor(times).diff());
}

TEST(Clock, ReadsTheUsualSpellings) {
  for (const auto* cell :
       {"2024-03-19 17:30:00", "2024-03-19T18:30:00+01:00", "2024-03-19 17:30:00 UTC",
        "2024-3-19 17:30", "2024/03/19 17:30:00,000", "19.03.2024 17:30", "19.03.24 17:30",
        "3/19/2024 5:30 PM", "19/03/2024 17:30:00", "19 Mar 2024 17:30", "19-Mar-2024 17:30:00",
        "March 19, 2024 5:30:00 pm", "19/Mar/2024:12:30:00 -0500", "Tue, 19 Mar 2024 17:30:00 GMT",
        "20240319173000", "20240319T173000", "202403191730", "Tue Mar 19 17:30:00 2024",
        "1710869400"})
    EXPECT_EQ(io::Clock().read(cell, {}), 1710869400) << cell;
  for (const auto* cell : {"soon", "2024-02-30", "2024-03-19 25:00", "19.03.2024 x", "inf", "T"})
    EXPECT_EQ(io::Clock().read(cell, {}), std::nullopt) << cell;
}

TEST(Clock, TakesTheSmallerStepWhereDayAndMonthAreInDoubt) {
  EXPECT_THAT(
      steps({"03/11/2024 23:59", "03/12/2024 00:01", "03/13/2024 00:01", "03/14/2024 00:01"}),
      ElementsAre(120, 86400, 86400));
  EXPECT_THAT(steps({"11/03/2024 23:59", "12/03/2024 00:01", "13/03/2024 00:01"}),
              ElementsAre(120, 86400));
}

TEST(Clock, TellsCompactDatesFromACounter) {
  EXPECT_THAT(steps({"20240131", "20240201"}), ElementsAre(86400));
  EXPECT_THAT(steps({"20240100", "20240101", "20240102"}), ElementsAre(1, 1));
}

TEST(Clock, GoesRoundAtMidnightAndAtNoon) {
  EXPECT_THAT(steps({"23:59:59.5", "00:00:00", "00:00:01"}), ElementsAre(0.5, 1));
  EXPECT_THAT(steps({"1/13/2024 11:59 PM", "1/14/2024 12:00 AM", "1/14/2024 12:00 PM"}),
              ElementsAre(60, 43200));
}

}  // namespace

}  // namespace ergon::test
