#include "graphical/exact/junction_tree.hpp"
#include "graphical/exact/posterior.hpp"
#include "graphical/field_target.hpp"
#include "tests/support/graphs.hpp"

namespace ergon::test {
namespace {

using graphs::Tables;

TEST(JunctionTree, AgreesWithEnumeration) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    auto field = random_field(seed);
    if (seed % 2 == 0) field.tables.back() = -HUGE_VAL;
    const Enumeration truth(field.graph, field.tables);
    graphs::JunctionTree tree(field.graph, graphs::plan_elimination(field.graph));
    Tables marginals(field.graph.cells());
    EXPECT_NEAR(tree.marginals(field.tables, marginals), truth.log_z, 1e-12);
    EXPECT_TRUE(near(at::tensor(marginals), at::tensor(truth.marginals), 1e-12));

    std::vector<std::int32_t> best(field.graph.variables());
    tree.best(field.tables, best);
    EXPECT_TRUE(near(at::tensor(best), truth.states[truth.probabilities.argmax()], 0));
  }
}

TEST(JunctionTree, CostsByTreeWidthAndNotByVariables) {
  constexpr std::size_t kLength = 3000;
  std::vector<graphs::Scope> links;
  for (std::size_t v = 1; v < kLength; ++v) links.push_back({v - 1, v});
  const graphs::FactorGraph chain(std::vector<std::size_t>(kLength, 2), links);
  Tables tables(chain.cells());
  for (const auto& link : chain.added()) link.in(tables)[0] = link.in(tables)[3] = 2;
  const auto plan = graphs::plan_elimination(chain);
  EXPECT_EQ(plan.width, 1U);
  EXPECT_NEAR(graphs::JunctionTree(chain, plan).log_z(tables),
              std::numbers::ln2 + (kLength - 1) * std::log1p(std::exp(2)), 1e-8);
}

TEST(Gibbs, MarginalsAgreeWithEnumerationAndExactDraws) {
  constexpr std::int64_t kChains = 4000;
  const double tolerance = 5 * 0.5 / std::sqrt(kChains);
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    const auto field = random_field(seed);
    const auto truth = at::tensor(Enumeration(field.graph, field.tables).marginals);
    const auto gap = [&](const Tensor& states) {
      return scalar((at::tensor(graphs::shares_of(field.graph,
                                                  values_of<std::int32_t>(states.to(at::kInt)))) -
                     truth)
                        .abs()
                        .max());
    };
    const auto sweep = graphs::Sweep::gibbs(field.graph);
    auto generator = seeded_generator(seed);
    auto x = at::zeros({kChains, std::ssize(field.graph.levels())}, at::kInt);
    step(*make_gibbs(40), FieldTarget(field.graph, sweep, field.tables), x, generator);
    EXPECT_LT(gap(x), tolerance);

    const auto exact = at::empty(x.sizes(), at::kDouble);
    field.draw(values_of(exact), seed);
    EXPECT_LT(gap(exact), tolerance);
  }
}

TEST(Annealing, FindsLogZWithinItsErrorBar) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    auto field = random_field(seed);
    const Enumeration truth(field.graph, field.tables);
    auto generator = seeded_generator(seed);
    const auto log_z = normalise_field(field, {.cliques = {}, .cells = 1e30}, truth.marginals,
                                       random_rows(truth.states, 64, generator), generator);
    EXPECT_TRUE(log_z.trusted);
    EXPECT_LT(log_z.error, 0.01);
    EXPECT_NEAR(log_z.value, truth.log_z, 5 * log_z.error) << seed;
  }
}

TEST(Posterior, SumsOutHiddenCategories) {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    const auto field = random_field(seed);
    const Enumeration truth(field.graph, field.tables);
    const auto hidden = at::rand({truth.states.size(1)}, seeded_generator(seed)) < 0.5;
    const auto row = truth.states[-1].masked_fill(hidden, NAN);
    const auto agrees = ((truth.states == row) | hidden).all(1);
    const auto mask = values_of<bool>(hidden);
    EXPECT_NEAR(
        graphs::Posterior(field, {mask.begin(), mask.end()}).log_marginal(values_of(row).data()) -
            truth.log_z,
        std::log(scalar((truth.probabilities * agrees).sum())), 1e-10);
  }
}

}  // namespace
}  // namespace ergon::test
