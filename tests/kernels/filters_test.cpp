#include <hwy/targets.h>

#include "image/target.hpp"
#include "models/image_registry.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

std::shared_ptr<Potential> perturbed(std::string_view name, std::int64_t channels,
                                     Generator& generator) {
  auto potential = find_image_potential(name).make(channels, generator);
  for (const auto& parameter : potential->parameters())
    parameter.detach().add_(at::randn(parameter.sizes(), generator), 0.05);
  return potential;
}

TEST(FilterKernel, MatchesAutogradOnEveryInstructionSet) {
  auto generator = seeded_generator(0);
  for (const auto set : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(set);
    for (const auto& own :
         std::vector<std::pair<std::string, ImageShape>>{{"experts", {1, 8, 8}},
                                                         {"experts", {3, 33, 41}},
                                                         {"pooled", {1, 70, 9}},
                                                         {"pooled", {3, 33, 41}}}) {
      const auto shape = own.second;
      const auto potential = perturbed(own.first, shape[0], generator);
      const auto x = 0.2 * at::rand({3, shape[0] * shape[1] * shape[2]}, generator);
      const auto fused = make_image_target(*potential, shape, 2)->evaluate(x);
      const auto exact = AutogradTarget([&](const Tensor& rows) {
                           return 2 * potential->forward(as_images(rows, shape));
                         }).evaluate(x);
      EXPECT_TRUE(near(fused.energy, exact.energy, 1e-4)) << hwy::TargetName(set);
      EXPECT_TRUE(near(fused.gradient, exact.gradient, 1e-3)) << hwy::TargetName(set);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(FilterKernel, KeepsNanToItsOwnImage) {
  auto generator = seeded_generator(0);
  const auto potential = perturbed("experts", 1, generator);
  const auto x = at::rand({3, 64}, generator);
  x[1][0] = NAN;
  EXPECT_THAT(to_vector(make_image_target(*potential, {1, 8, 8})->energy(x).isnan()),
              ElementsAre(0, 1, 0));
}

TEST(ImagePotentials, HaveTheGradientsOfFiniteDifferences) {
  auto generator = seeded_generator(1);
  for (const auto& name : names_in(image_potential_kinds())) {
    const auto check =
        check_gradients(*perturbed(name, 3, generator), at::rand({2, 3, 9, 11}, generator), 1e-4);
    EXPECT_TRUE(check.passed) << name << " " << check.worst << " " << check.largest_error;
  }
}

}  // namespace
}  // namespace ergon::test
