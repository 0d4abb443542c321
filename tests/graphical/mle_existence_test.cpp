#include "graphical/mle_existence.hpp"

#include "graphical/exact/log_linear.hpp"
#include "tests/support/graphs.hpp"

namespace ergon::test {
namespace {

TEST(MleExistence, MatchesTheKnownRuleForThreeBinaryColumns) {
  // With all pairs, the fitted tables differ only by a multiple of the parity. So the MLE exists
  // if and only if all of the empty cells have the same parity.
  const graphs::LogLinear terms({2, 2, 2}, {{0, 1}, {0, 2}, {1, 2}});
  const auto cells = all_states({2, 2, 2});
  const auto is_odd = cells.sum(1).remainder(2) == 1;
  for (std::int64_t pattern = 1; pattern < 256; ++pattern) {
    const auto is_empty = (at::pow(2, at::arange(8)) & pattern) == 0;
    const bool exists = !((is_empty & is_odd).any() & (is_empty & ~is_odd).any()).item<bool>();
    const auto cell =
        find_vanishing_cell(terms.graph(), cells.index_select(0, (~is_empty).nonzero().flatten()));
    EXPECT_EQ(!cell, exists) << pattern;
    if (cell)
      EXPECT_TRUE((is_empty & (cells == at::tensor(cell->levels)).all(1)).any().item<bool>())
          << pattern;
  }
}

TEST(MleExistence, IsToldAlikeByEveryMethod) {
  for (const auto* method : {"exact", "ipf", "sml"}) {
    for (const double corner : {0.0, 1e-3}) {
      const FitOptions options{
          .family = "mrf", .levels = Levels(3, {"x", "y"}), .method = method, .steps = 200};
      const auto counts = at::tensor({corner, 50.0, 30.0, 20.0, 40.0, 10.0, 60.0, corner});
      const auto notices = fit(all_states({2, 2, 2}), counts, options).summary.notices;
      EXPECT_THAT(notices, Contains(has_code("no_mle")).Times(corner == 0 ? 1 : 0)) << method;
    }
  }
}

}  // namespace
}  // namespace ergon::test
