#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

class Formula final : public Potential {
 public:
  using Function = Tensor (*)(const Tensor& x, const Tensor& weight);

  explicit Formula(Function function)
      : function_(function), weight_(register_parameter("weight", at::full({2}, 1.3))) {}

  Tensor forward(const Tensor& x) override { return function_(x, weight_); }

 private:
  Function function_;
  Tensor weight_;
};

GradientCheck check(Formula::Function function) {
  Formula potential(function);
  return check_gradients(potential, at::randn({6, 2}, seeded_generator(0)));
}

TEST(GradientCheck, PassesASoundPotentialAndLeavesItAlone) {
  Formula potential([](const Tensor& x, const Tensor& w) { return (w * x).cosh().sum(1); });
  const at::NoGradGuard no_grad;
  EXPECT_TRUE(check_gradients(potential, at::randn({6, 2}, seeded_generator(0))).passed);
  EXPECT_TRUE(potential.parameters()[0].equal(at::full({2}, 1.3)));
}

TEST(GradientCheck, NamesADetachedTerm) {
  EXPECT_EQ(
      check([](const Tensor& x, const Tensor& w) { return (w * x * x.detach()).sum(1); }).worst,
      "x");
  const auto result =
      check([](const Tensor& x, const Tensor& w) { return (w.detach() * x * x).sum(1); });
  EXPECT_FALSE(result.passed);
  EXPECT_EQ(result.worst, "weight");
}

TEST(GradientCheck, FailsRowsThatAffectEachOther) {
  EXPECT_FALSE(check([](const Tensor& x, const Tensor& w) {
                 return (w * (x - x.mean(0)).square()).sum(1);
               }).passed);
}

TEST(GradientCheck, FailsNaN) {
  EXPECT_FALSE(check([](const Tensor& x, const Tensor& w) { return (w * x).log().sum(1); }).passed);
}

TEST(GradientCheck, RefusesTheWrongShape) {
  EXPECT_THAT(refusal([] { check([](const Tensor& x, const Tensor& w) { return w * x; }); }),
              HasSubstr("[6, 2]"));
}

}  // namespace
}  // namespace ergon::test
