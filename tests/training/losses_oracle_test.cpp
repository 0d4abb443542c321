#include <set>

#include "tests/support/support.hpp"
#include "training/losses.hpp"
#include "training/objective.hpp"

namespace ergon::test {
namespace {

class BareEnergy final : public Potential {
 public:
  explicit BareEnergy(AutogradTarget::Function function) : function_(std::move(function)) {}

  Tensor forward(const Tensor& x) override { return function_(x); }

 private:
  AutogradTarget::Function function_;
};

class LossGradients : public testing::Test {
 protected:
  static constexpr std::int64_t kSide = 6;
  static constexpr std::int64_t kPixels = kSide * kSide;

  LossInputs inputs(Potential& potential, const Target& target) {
    return {.potential = potential,
            .settings = settings,
            .target = target,
            .data = data,
            .drawn = drawn,
            .generator = generator};
  }

  /// Each row's gradient of the MAP's error in a factor on the energy, at 1.
  Tensor map_gradients(const AutogradTarget::Function& energy) {
    const auto factors = at::ones({data.size(0)}, data.options()).requires_grad_();
    BareEnergy bare(
        [&](const Tensor& x) { return (energy(x).view({-1, data.size(0)}) * factors).flatten(); });
    return gradient_of(map_error(inputs(bare, AutogradTarget(energy))), {factors})[0] *
           data.size(0);
  }

  Generator generator = seeded_generator(0);
  LossSettings settings{.noise = 2, .side = kSide};
  Tensor data = at::randn({50, 3}, generator);
  Tensor drawn = at::randn({20, 3}, generator) + 1;
};

TEST_F(LossGradients, TheContrastIsOfTwoMeansByAutogradAndByTheKernel) {
  const auto potential = perturbed_potential("neural", 3);
  const auto parameters = potential->parameters();
  const auto target = make_target(*potential);
  const auto expected =
      gradient_of(potential->forward(data).mean() - potential->forward(drawn).mean(), parameters);
  const auto kind = find_loss("contrastive");
  for (const auto& actual : {gradient_of(kind.loss(inputs(*potential, *target)), parameters),
                             kind.shortcut(inputs(*potential, *target), parameters)}) {
    ASSERT_EQ(actual.size(), expected.size());
    for (std::size_t i = 0; i < actual.size(); ++i)
      EXPECT_TRUE(near(actual[i], expected[i], 5e-4)) << i;
  }
}

TEST_F(LossGradients, OppositeNoisesCancelExactlyOnALinearEnergy) {
  const auto slope = at::tensor({0.5F, -1.0F, 2.0F}).requires_grad_();
  BareEnergy bare([&](const Tensor& x) { return x.mv(slope); });
  const auto loss = find_loss("denoising").loss(inputs(bare, *make_target(bare)));
  EXPECT_TRUE(near(gradient_of(loss, {slope})[0], slope.detach(), 1e-5));
}

TEST_F(LossGradients, TheMapsErrorMatchesWienersFilter) {
  constexpr double kVariance = 9;
  data = std::sqrt(kVariance) * at::randn({1000, kPixels}, generator);
  // Under a standard normal prior the MAP is x = H⁻¹ Aᵀ y / v, and scaling the prior moves it by
  // −H⁻¹ x. This is the mean gradient of half its squared error, over each row's own scale.
  const auto clean = data.to(at::kDouble).repeat({8, 1}).unsqueeze(2);
  const auto count = clean.size(0);
  const auto identity = at::eye(kPixels, at::kDouble);
  const auto slope = [&](const Tensor& forward, const Tensor& deviation, const Tensor& variance,
                         const Tensor& usual) {
    const auto observed =
        forward.matmul(clean) + deviation * at::randn(clean.sizes(), generator, at::kDouble);
    const auto inverse = (forward.mT().matmul(forward) / variance + identity).inverse();
    const auto map = inverse.matmul(forward.mT().matmul(observed) / variance);
    const auto scale = ((map - clean).square().mean(1, /*keepdim=*/true) / 0.15 + usual) / 2;
    return ((clean - map) * inverse.matmul(map) / scale).sum(1).mean();
  };
  const auto uniforms = [&] { return at::rand({count, 1, 1}, generator, at::kDouble); };

  const auto levels = (uniforms() + uniforms() - 1).exp2();
  const auto deviations = settings.noise * levels;
  const auto denoising = slope(identity, deviations, deviations.square() * levels.pow(-0.4),
                               deviations.square() / levels.pow(0.9));

  const auto places =
      at::cartesian_prod({at::arange(kSide, at::kDouble), at::arange(kSide, at::kDouble)});
  const auto blur =
      ((at::cdist(places, places) / (0.6 + 1.4 * uniforms())).square() / -2).softmax(2);
  const auto faint = at::full({}, settings.noise / 10, at::kDouble);
  const auto deblurring = slope(blur, faint, faint.square(), 100 * faint.square());

  // Each call draws one of the two tasks.
  const auto expected = at::stack({denoising, deblurring});
  std::set<double> tasks;
  for (int i = 0; i < 20 && tasks.size() < 2; ++i) {
    const auto gradients = map_gradients(isotropic_energy(1));
    const auto gaps = (expected - gradients.mean()).abs();
    EXPECT_LT(scalar(gaps.min()), 4 * scalar(gradients.std()) / std::sqrt(data.size(0)));
    tasks.insert(scalar(gaps.argmin()));
  }
  EXPECT_EQ(tasks.size(), 2U);
}

TEST_F(LossGradients, AnUnfinishedDescentDoesNotSwampTheMapsError) {
  // The descent cannot finish on this prior. At any x, the gradient is about x · (x − clean) over
  // the noise's variance at most, however much energy is left, and x is no longer than its start.
  const auto precisions = at::logspace(0, 8, kPixels, 10, at::kDouble);
  data = at::randn({20, kPixels}, generator, at::kDouble);
  const auto gradients =
      map_gradients([&](const Tensor& x) { return x.square().mv(precisions) / 2; });
  EXPECT_LT(scalar(gradients.abs().max()), 4 * kPixels);
}

}  // namespace
}  // namespace ergon::test
