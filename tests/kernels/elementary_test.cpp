#include <hwy/targets.h>

#include "density/exact_energy.hpp"
#include "kernels/elementary.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

TEST(ElementaryKernel, MatchesLibTorchOverAllSizesInAnyLayout) {
  const at::NoGradGuard no_grad;
  auto generator = seeded_generator(0);
  const auto sizes = (at::randn({301}, generator, at::kDouble).pow(3) * 20).exp();
  const auto odd =
      at::tensor(std::vector<double>{0, NAN, INFINITY, 709, 720, 800, 1e-310, 1e308, 1});
  const auto values = at::stack({at::cat({sizes, odd}), -at::cat({odd, sizes})});
  const auto agree = [](const Tensor& found, const Tensor& expected) {
    return found.allclose(expected, 1e-14, 1e-320, /*equal_nan=*/true);
  };
  for (const auto set : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(set);
    SCOPED_TRACE(hwy::TargetName(set));
    for (const auto& some :
         {values, values.t(), values.slice(1, 1, -1, 3), values[0].expand({2, -1})}) {
      EXPECT_TRUE(agree(exp_of(some), some.exp()));
      EXPECT_TRUE(agree(log_of(some), some.log()));
    }
    const auto bent = values.clone();
    kernel::apply(kernel::Elementary::asinh, values_of(bent), values_of(bent).data());
    EXPECT_TRUE(agree(bent, values.asinh()));
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace ergon::test
