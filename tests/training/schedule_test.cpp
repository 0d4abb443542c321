#include "training/schedule.hpp"

#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

TEST(Schedule, CoolsToZeroByWhicheverEndComesFirst) {
  Schedule schedule(1000, 0);
  EXPECT_LT(schedule.rate(0), 0.1);
  EXPECT_EQ(schedule.rate(700), 1);
  EXPECT_NEAR(schedule.rate(875), 0.5, 1e-9);
  schedule.end_by(400);
  EXPECT_EQ(schedule.last_step(), 400);
  EXPECT_NEAR(schedule.rate(350), 0.5, 1e-9);
  EXPECT_EQ(schedule.stop_reason(), StopReason::time_limit);
}

TEST(Schedule, StartsCoolingOnAPlateau) {
  Schedule schedule(100000, 300);
  for (std::int64_t step = 0; step <= 600; step += 100) {
    EXPECT_EQ(schedule.last_step(), 100000);
    schedule.observe(step, static_cast<double>(std::min<std::int64_t>(step, 300)));
  }
  EXPECT_EQ(schedule.last_step(), 800);
  EXPECT_EQ(schedule.stop_reason(), StopReason::converged);
}

}  // namespace
}  // namespace ergon::test
