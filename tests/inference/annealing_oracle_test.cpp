#include "inference/log_z.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

// With many temperatures, chains that lag one behind give almost the right answer.
TEST(ShortAnnealing, HasNoBiasWhateverTheEnergysConstant) {
  constexpr double kVariance = 0.1;
  GaussianMixture proposal(MixtureParameters::standard_normal(2));
  std::vector<double> errors;
  for (const double constant : {-20.0, 20.0}) {
    const AutogradTarget target(
        [&](const Tensor& x) { return isotropic_energy(kVariance)(x) + constant; });
    auto generator = seeded_generator(0);
    const auto [value, error] = annealed_importance_sampling(target, proposal, 20000, 5, generator);
    EXPECT_NEAR(value, std::log(2 * std::numbers::pi * kVariance) - constant, 4 * error);
    errors.push_back(error);
  }
  // A constant changes no step, unless an energy is kept from the temperature before.
  EXPECT_NEAR(errors[0] / errors[1], 1, 0.01);
}

}  // namespace
}  // namespace ergon::test
