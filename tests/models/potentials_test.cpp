#include <set>
#include "models/registry.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

TEST(Potentials, AutogradMatchesFiniteDifferences) {
  const auto x = at::randn({9, 3}, seeded_generator(0));
  for (const auto& name : names_in(potential_kinds())) {
    const auto check = check_gradients(*perturbed_potential(name, 3), x);
    EXPECT_TRUE(check.passed) << name << ": " << check.worst << " is off by "
                              << check.largest_error;
  }
}

TEST(Potentials, ThoseWithABaseStartAtIt) {
  auto generator = seeded_generator(0);
  const MixtureParameters base{.weights = at::tensor({0.3, 0.7}),
                               .means = at::tensor({-1.0, 2.0}).view({2, 1}),
                               .covariances = at::tensor({0.25, 1.0}).view({2, 1, 1})};
  const auto x = at::linspace(-4, 4, 50);
  const auto density =
      (0.3 * (-2 * (x + 1).square()).exp() / 0.5 + 0.7 * (-0.5 * (x - 2).square()).exp()) /
      std::sqrt(2 * std::numbers::pi);
  for (const auto* name : {"neural", "mixture"}) {
    const auto potential =
        find_potential(name).make({.architecture = {.potential = name, .inputs = 1, .hidden = {8}},
                                   .base = std::make_shared<GaussianMixture>(base),
                                   .generator = generator});
    EXPECT_TRUE(near(potential->forward(x.unsqueeze(1)), -density.log(), 1e-5)) << name;
  }
}

TEST(Potentials, AllGrowAtLeastQuadraticallyAlongEveryRay) {
  const auto directions = at::randn({200, 3}, seeded_generator(0));
  for (const auto& name : names_in(potential_kinds())) {
    const auto potential = perturbed_potential(name, 3);
    const auto near_energies = potential->forward(1e5 * directions);
    EXPECT_GT(scalar(near_energies.min()), 0) << name;
    EXPECT_GT(scalar((potential->forward(2e5 * directions) / near_energies).min()), 3.995) << name;
  }
}

NamedTensors starting_tensors(const std::string& name, std::int64_t width) {
  auto generator = seeded_generator(0);
  return tensors_of(*find_potential(name).make(
      {.architecture = {.potential = name, .inputs = 2, .hidden = {width}},
       .base = std::make_shared<GaussianMixture>(MixtureParameters::standard_normal(2)),
       .generator = generator}));
}

TEST(Potentials, EachHasItsOwnName) {
  const auto names = names_in(potential_kinds());
  EXPECT_EQ(std::set(names.begin(), names.end()).size(), names.size());
}

TEST(Potentials, StartFromTheirGeneratorAndDeclaredWidthsAlone) {
  const auto are_equal = [](const NamedTensors& a, const NamedTensors& b) {
    return std::ranges::equal(
        a, b, [](const auto& x, const auto& y) { return x.second.equal(y.second); });
  };
  for (const auto& name : names_in(potential_kinds())) {
    const auto start = starting_tensors(name, 4);
    EXPECT_TRUE(are_equal(start, starting_tensors(name, 4))) << name << " uses another generator";
    EXPECT_NE(are_equal(start, starting_tensors(name, 8)), find_potential(name).takes_hidden)
        << name << " has the wrong takes_hidden";
  }
}

TEST(Potentials, AnUnknownNameListsTheKnownOnes) {
  EXPECT_THAT(refusal([] { find_potential("resnet"); }),
              AllOf(HasSubstr("resnet"), HasSubstr("neural, mlp")));
}

}  // namespace
}  // namespace ergon::test
