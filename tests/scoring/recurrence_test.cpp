#include "export/recurrence.hpp"
#include "export/graph/graph.hpp"
#include "tests/support/columns.hpp"

namespace ergon::test {
namespace {

TEST(Recurrence, GivesWhatLibTorchDoesRowByRow) {
  const auto table = normals(4, 2);
  const auto step = [&](const Tensor& state, const Tensor& x) {
    const auto next = at::where(x.isnan(), state, (state / 2 + x).clamp(-2, 2));
    const auto pairs = at::stack({next, state.abs().sqrt()}, 2);
    return at::cat({next, pairs.flatten(1), pairs.amax(2), next.sum(1, true).round().remainder(3),
                    table.take(next.argmax(1, true)), (1 + next.square()).log().floor()},
                   1);
  };
  const auto inputs = normals(600, 0).masked_fill(uniforms(600, 1) < 0.1, NAN).view({-1, 3});
  const auto lanes = (5 * uniforms(200, 3)).to(at::kLong);
  const auto expected = normals(15, 4).view({5, 3});
  auto states = to_vector(expected);
  const auto outputs =
      traced::Recurrence(step, 3, 3).run(states, inputs, values_of<std::int64_t>(lanes));
  for (std::int64_t row = 0; const auto lane : values_of<std::int64_t>(lanes)) {
    const auto result = step(expected.narrow(0, lane, 1), inputs.narrow(0, row, 1))[0];
    expected[lane].copy_(result.slice(0, 0, 3));
    EXPECT_TRUE(near(outputs[row++], result.slice(0, 3), 1e-12));
  }
  EXPECT_TRUE(near(at::tensor(states), expected.flatten(), 1e-12));
}

TEST(Recurrence, RefusesAnOperatorThatItLacks) {
  const auto step = [](const Tensor& state, const Tensor& x) { return state + x.erf(); };
  EXPECT_THROW(traced::Recurrence(step, 1, 1), traced::Unsupported);
}

}  // namespace

}  // namespace ergon::test
