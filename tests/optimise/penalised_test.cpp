#include "optimise/convex/penalised.hpp"

#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

TEST(Penalised, ReachesTheLassosOptimumWhateverItsPreconditioning) {
  auto generator = seeded_generator(0);
  const auto sizes = at::logspace(-0.5, 1, 60, 10, at::kDouble);
  const auto design =
      (at::randn({80, 60}, generator, at::kDouble) + at::randn({80, 1}, generator, at::kDouble)) *
      sizes;
  const auto y = at::randn({80}, generator, at::kDouble);
  constexpr double kC1 = 6;

  // The oracle is coordinate descent.
  const auto best = at::zeros({60}, at::kDouble);
  const auto gram = to_vector(design.t().mm(design));
  auto pulls = to_vector(design.t().mv(y));
  for (std::size_t turn = 0; turn < 5000 * pulls.size(); ++turn) {
    const auto j = turn % pulls.size();
    double& own = values_of(best)[j];
    const double free = pulls[j] + gram[61 * j] * own;
    const double moved = std::copysign(std::max(0.0, std::abs(free) - kC1), free) / gram[61 * j];
    for (std::size_t i = 0; i < pulls.size(); ++i) pulls[i] -= gram[60 * j + i] * (moved - own);
    own = moved;
  }

  for (const auto& scales : {std::vector<double>(), to_vector(1 / sizes)}) {
    const Penalised problem{
        .loss =
            [&](std::span<const double> w, std::span<double> gradient) {
              const auto errors = design.mv(at::tensor(std::vector(w.begin(), w.end()))) - y;
              std::ranges::copy(to_vector(design.t().mv(errors)), gradient.begin());
              return scalar(errors.square().sum()) / 2;
            },
        .penalty = {.c1 = kC1, .c2 = 0},
        .scales = scales};
    const auto w = at::zeros_like(best);
    Summary summary;
    problem.minimise(values_of(w), 2000, [](auto...) { return true; }, summary);
    EXPECT_EQ(summary.stop_reason, StopReason::converged);
    EXPECT_TRUE(near(w, best, 3e-3));
    // A weight that is on the point of leaving 0 may fall on either side.
    const auto is_held = (design.t().mv(y - design.mv(best))).abs() < 0.95 * kC1;
    EXPECT_GT(is_held.sum().item<std::int64_t>(), 5);
    EXPECT_TRUE((w.masked_select(is_held) == 0).all().item<bool>());
  }
}

}  // namespace
}  // namespace ergon::test
