#include "graphical/exact/annealing.hpp"
#include "tests/support/graphs.hpp"

namespace ergon::test {
namespace {

TEST(FieldAnnealing, AgreesWithEnumerationInBothDirections) {
  constexpr std::int64_t kChains = 4000;
  constexpr std::size_t kTemperatures = 30;
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    SCOPED_TRACE(seed);
    const auto field = random_field(seed);
    const Enumeration truth(field.graph, field.tables);
    const graphs::Annealing annealing(field.graph, field.tables, truth.marginals);
    const auto forward =
        log_mean_weight(annealing.forward(kChains, kTemperatures, seed).log_weights);
    EXPECT_NEAR(forward.value, truth.log_z, 4 * forward.error);

    const auto picks =
        truth.probabilities.multinomial(kChains, /*replacement=*/true, seeded_generator(seed));
    const auto draws = truth.states.index_select(0, picks).to(at::kInt);
    const auto states = values_of<std::int32_t>(draws);
    const auto backward = annealing.backward({states.begin(), states.end()}, kTemperatures, seed);
    EXPECT_NEAR(backward.value, truth.log_z, 4 * backward.error);
    EXPECT_LT(std::max(forward.error, backward.error), 0.01);
  }
}

}  // namespace
}  // namespace ergon::test
