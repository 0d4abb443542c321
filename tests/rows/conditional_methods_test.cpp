#include <numbers>

#include "tests/support/columns.hpp"
#include "training/losses.hpp"

namespace ergon::test {
namespace {

constexpr double kNoise = 0.4;

/// The second column is half of its context, plus −1 or 1, plus noise. The context is the first
/// column, or in a log the value before. The best Gaussian loses 0.33 nats a row.
struct TwoModes {
  TwoModes(bool is_log, std::uint64_t seed) {
    const auto noise = normals(3000, seed).sign() + kNoise * normals(3000, seed + 1);
    log_likelihood = scalar((((noise.abs() - 1) / kNoise).square() / -2 +
                             (-2 * noise.abs() / (kNoise * kNoise)).exp().log1p())
                                .mean()) -
                     std::log(2 * kNoise * std::sqrt(2 * std::numbers::pi));
    const auto first = is_log ? at::arange(3000, at::kDouble) : normals(3000, seed + 2);
    const auto second = is_log ? noise.clone() : noise + first / 2;
    const auto values = values_of(second);
    for (std::size_t t = 1; is_log && t < values.size(); ++t) values[t] += values[t - 1] / 2;
    rows = table_of({first, second});
  }

  Tensor rows;
  double log_likelihood = 0;
};

class WithContext : public testing::TestWithParam<bool> {
 protected:
  /// In nats a row, against the true density. Over one Gaussian, only the correction has two modes.
  static double loss_with(TrainOptions options) {
    if (!options.base) options.base = "gaussian";
    options.hidden = {16, 16};
    options.batch = 48;
    options.steps = GetParam() ? 300 : 600;
    if (GetParam()) options.time = "x1";
    if (!GetParam()) options.targets = {"x2"};
    const TwoModes later(GetParam(), 10);
    const auto model = train(TwoModes(GetParam(), 0).rows, options).model;
    return later.log_likelihood - scalar(model.log_prob(later.rows).slice(0, 1).mean());
  }
};

TEST_P(WithContext, EachSamplerFindsTheConditionalDensity) {
  for (const auto& kind : sampler_kinds()) {
    EXPECT_LT(loss_with({.sampler = std::string(kind.name), .jumps = 0}), 0.2) << kind.name;
  }
}

TEST_P(WithContext, EachObjectiveFindsTheConditionalDensity) {
  for (const auto& name : loss_names()) {
    if (find_loss(name).is_for_images) continue;
    EXPECT_LT(loss_with({.objective = name}), 0.2) << name;
  }
}

TEST_P(WithContext, EachBaseFindsTheConditionalDensity) {
  for (const auto& kind : base_kinds()) {
    EXPECT_NEAR(loss_with({.base = std::string(kind.name)}), 0, 0.1) << kind.name;
  }
}

TEST_P(WithContext, AnObjectiveWithNoChainsRefusesASampler) {
  EXPECT_THAT(refusal([] { loss_with({.objective = "sliced", .sampler = "hmc"}); }),
              HasSubstr("`sampler`"));
}

TEST(WithoutCorrection, ItsOptionsGetANotice) {
  const auto rows = TwoModes(false, 0).rows.slice(0, 0, 300);
  EXPECT_THAT(train(rows, {.sampler = "hmc", .steps = 5, .targets = {"x2"}}).summary.notices,
              Contains(has_code("option_unused")));
}

INSTANTIATE_TEST_SUITE_P(, WithContext, testing::Bool(),
                         [](const auto& test) { return test.param ? "time" : "target"; });

}  // namespace
}  // namespace ergon::test
