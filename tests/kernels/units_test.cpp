#include <hwy/targets.h>

#include "models/noise_energy.hpp"
#include "tests/support/support.hpp"
#include "training/objective.hpp"

namespace ergon::test {
namespace {

TEST(UnitKernel, MatchesAutogradToSecondOrderOnEveryInstructionSet) {
  auto generator = seeded_generator(0);
  for (const auto set : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(set);
    for (const auto& shape : std::vector<std::vector<std::int64_t>>{{1, 8, 8}, {3, 9, 21}}) {
      const auto x = at::rand({40, shape[0], shape[1], shape[2]}, generator);
      const auto gaussian = std::make_shared<ImageGaussian>();
      gaussian->fit(x, /*is_local=*/false, generator);
      const auto energy = make_multiscale(gaussian, shape, /*classes=*/2, generator);
      const auto parameters = energy->parameters();
      for (const auto& parameter : parameters)
        parameter.detach().add_(at::randn(parameter.sizes(), generator), 0.02);
      const NoisyImages images{.x = x.slice(0, 0, 3).clone().requires_grad_(),
                               .noise = at::tensor({0.05F, 0.3F, 2.0F}),
                               .labels = at::arange(3, at::kFloat)};
      const auto shares = at::randn({3}, generator);
      const auto direction = at::randn(images.x.sizes(), generator);
      for (const auto& terms :
           {std::pair(true, true), std::pair(true, false), std::pair(false, true)}) {
        const auto loss_of = [&](const Evaluation& both) {
          return (terms.first ? both.energy.dot(shares) : at::zeros({})) +
                 (terms.second ? (both.gradient * direction).sum() : at::zeros({}));
        };
        Evaluation exact{.energy = energy->forward(images.packed())};
        exact.gradient = torch::autograd::grad({exact.energy.sum()}, {images.x}, {}, std::nullopt,
                                               /*create_graph=*/true)[0];
        const auto fused = energy->evaluate(images);
        EXPECT_TRUE(near(fused.energy, exact.energy, 1e-3)) << hwy::TargetName(set);
        EXPECT_TRUE(near(fused.gradient, exact.gradient, 1e-3)) << hwy::TargetName(set);
        const auto found = gradient_of(loss_of(fused), parameters);
        for (std::size_t i = 0; const auto& expected : gradient_of(loss_of(exact), parameters))
          EXPECT_LT(scalar((found[i++] - expected).norm()), 1e-3 * scalar(expected.norm()))
              << hwy::TargetName(set);
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace ergon::test
