#include "scoring/patterns.hpp"

#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

/// A Gaussian over 40 columns. Neighbouring ones are related, and the first twelve share a factor.
class Patterns : public testing::Test {
 protected:
  static constexpr std::int64_t kColumns = 40;

  Patterns() {
    const auto places = at::arange(kColumns, at::kDouble);
    covariance = at::pow(0.4, (places - places.unsqueeze(1)).abs());
    covariance.slice(0, 0, 12).slice(1, 0, 12) += 2;
    rows = gaussian_rows(0 * places, covariance, 300);
  }

  /// The exact marginal energy, of rows whose equal patterns stand together.
  Tensor energies(const Tensor& x) {
    worked_out += x.size(0);
    const auto counts = std::get<2>(at::unique_dim_consecutive(x.isnan(), 0, false, true));
    auto runs =
        x.split_with_sizes(at::IntArrayRef(values_of<std::int64_t>(counts).data(), counts.numel()));
    for (auto& run : runs) {
      const auto seen = run[0].isfinite().nonzero().flatten();
      const auto own = covariance.index({seen.unsqueeze(1), seen});
      const auto cells = run.index_select(1, seen);
      run = ((cells.mm(own.inverse()) * cells).sum(1, /*keepdim=*/true) + own.logdet()) / 2;
    }
    return at::cat(runs);
  }

  PatternReferences::Recipe recipe() {
    return {
        .rows = [this](const Tensor&) { return rows; },
        .statistics = [this](const Tensor& x) { return energies(x); },
        .summarise = [](const Tensor& values) { return values.quantile(at::tensor({0.5, 0.95})); }};
  }

  Tensor covariance;
  Tensor rows;
  std::int64_t worked_out = 0;
};

TEST_F(Patterns, ScatteredGapsCostAFewRowsEachAndKeepTheirQuantiles) {
  const auto x =
      rows.slice(0, 0, 100).masked_fill(at::rand({100, kColumns}, seeded_generator(1)) < 0.1, NAN);
  const auto estimated = at::stack(PatternReferences(recipe()).summaries(x));
  EXPECT_LT(worked_out - (kColumns + 1) * rows.size(0), 10 * x.size(0));
  auto exact = recipe();
  exact.may_estimate = [] { return false; };
  // The energies' own deviation is 4.2.
  const auto errors = estimated - at::stack(PatternReferences(exact).summaries(x));
  EXPECT_LT(scalar(errors.square().mean().sqrt()), 0.3);
  EXPECT_TRUE(
      near(PatternReferences(recipe()).summaries(x.slice(0, 7, 8))[0], estimated[7], 1e-12));
}

TEST_F(Patterns, AreWorkedOutInFullWhereCellsDoNotAddUp) {
  const auto hidden = at::arange(kColumns) >= 3;
  EXPECT_TRUE(
      near(PatternReferences(recipe()).summaries(rows.slice(0, 0, 1).masked_fill(hidden, NAN))[0],
           recipe().summarise(energies(rows.masked_fill(hidden, NAN))), 1e-12));
}

TEST(WideTable, KeepsItsFalseAlarmsAndItsMarginalsUnderScatteredGaps) {
  constexpr std::int64_t kColumns = 20;
  const auto places = at::arange(kColumns, at::kDouble);
  const auto covariance = at::pow(0.7, (places - places.unsqueeze(1)).abs());
  const auto model = train(gaussian_rows(places, covariance, 8000), {.steps = 40}).model;
  const auto whole = gaussian_rows(places, covariance, 1500, 1);
  const auto hidden = at::rand(whole.sizes(), seeded_generator(2)) < 0.15;
  const auto x = whole.masked_fill(hidden, NAN);
  EXPECT_NEAR(scalar((model.p_value(x) < 0.05).mean(at::kDouble)), 0.05, 0.025);
  EXPECT_NEAR(scalar((model.anomaly(x) > 1).mean(at::kDouble)),
              scalar((model.anomaly(whole) > 1).mean(at::kDouble)), 0.025);

  const auto empty = at::full({1, kColumns}, NAN, at::kDouble);
  EXPECT_EQ(scalar(model.p_value(empty)), 1);
  EXPECT_EQ(scalar(model.anomaly(empty)), 0);

  const auto seen = (~hidden[0]).nonzero().flatten();
  const auto own = covariance.index({seen.unsqueeze(1), seen});
  const auto cells = (whole - places).index_select(1, seen);
  const auto truth = -((cells.mm(own.inverse()) * cells).sum(1) + (2 * M_PI * own).logdet()) / 2;
  EXPECT_NEAR(scalar((model.log_prob(whole.masked_fill(hidden[0], NAN)) - truth).mean()), -0.05,
              0.07);
}

}  // namespace
}  // namespace ergon::test
