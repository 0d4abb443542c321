#include "core/lanes.hpp"
#include "tests/support/columns.hpp"

namespace ergon::test {
namespace {

TEST(Lanes, RunARecurrenceAsALoopOverTheRowsWould) {
  const auto inputs = normals(200, 0).unsqueeze(1);
  const auto lots = (5 * uniforms(200, 1).square()).to(at::kLong);
  const std::vector lane_of(values_of<std::int64_t>(lots).begin(),
                            values_of<std::int64_t>(lots).end());
  const auto starts = at::arange(5, at::kDouble).unsqueeze(1);
  const auto [before, after] = Lanes(lane_of).scan(
      starts, inputs, [](const Tensor& states, const Tensor& x) { return states / 2 + x; });
  auto states = to_vector(starts);
  for (std::int64_t row = 0; const auto lane : lane_of) {
    EXPECT_EQ(scalar(before[row]), states[lane]);
    states[lane] = states[lane] / 2 + scalar(inputs[row]);
    EXPECT_EQ(scalar(after[row++]), states[lane]);
  }
}

}  // namespace

}  // namespace ergon::test
