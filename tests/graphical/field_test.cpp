#include "graphical/field_target.hpp"
#include "inference/chain_run.hpp"
#include "tests/support/graphs.hpp"

namespace ergon::test {
namespace {

FitOptions field_options(const graphs::FactorGraph& graph, const std::string& method) {
  return {.family = "mrf",
          .levels = numbered_levels(graph.levels()),
          .cliques = cliques_of(graph),
          .method = method};
}

TEST(Field, EveryMethodRecoversAFieldFromItsOwnTable) {
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    const auto field = random_field(seed);
    const Enumeration truth(field.graph, field.tables);
    for (const std::string method : {"exact", "ipf", "sml"}) {
      SCOPED_TRACE(fmt::format("{} {}", seed, method));
      const auto result =
          fit(truth.states, 1000 * truth.probabilities, field_options(field.graph, method));
      const double divergence = scalar(
          truth.probabilities.dot(truth.probabilities.log() - result.model.log_prob(truth.states)));
      EXPECT_LT(std::abs(divergence), method == "sml" ? 0.005 : 1e-12);
      EXPECT_NEAR(fit_of(result).g2.value_or(NAN), 2000 * divergence, 1e-8);
      EXPECT_EQ(result.summary.stop_reason, StopReason::converged);
    }
  }
}

TEST(Field, IpfNeverLowersTheLikelihoodAndEndsWhereLbfgsDoes) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    const auto graph = random_field(seed).graph;
    const auto states = all_states(graph.levels());
    const auto counts =
        at::rand({states.size(0)}, seeded_generator(seed), at::kDouble).pow(4) + 0.01;
    auto options = field_options(graph, "ipf");
    double last = INFINITY;
    options.progress = [&](const Progress& progress) {
      EXPECT_LE(progress.objective.value_or(last), last + 1e-10) << seed;
      last = progress.objective.value_or(last);
      return true;
    };
    const auto proportional = fit(states, counts, options);
    EXPECT_NEAR(last,
                fit_of(fit(states, counts, field_options(graph, "exact"))).objective.value_or(NAN),
                1e-9);
    EXPECT_THAT(proportional.summary.notices, IsEmpty());
  }
}

TEST(Field, IndependenceHasTheTextbookDeviance) {
  const auto counts = at::tensor({10.0, 20.0, 30.0, 25.0, 5.0, 10.0}).view({2, 3});
  const auto expected = counts.sum(1).outer(counts.sum(0)) / counts.sum();
  const auto result =
      fit_of(fit(all_states({2, 3}), counts.flatten(),
                 {.family = "mrf", .levels = numbered_levels({2, 3}), .cliques = "x1,x2"}));
  EXPECT_NEAR(result.g2.value_or(NAN), 2 * scalar((counts * (counts / expected).log()).sum()),
              1e-9);
  EXPECT_EQ(result.df, 2);
}

TEST(Field, SaysWhenTheMleDoesNotExist) {
  const auto states = all_states({2, 2, 2});
  FitOptions options{.family = "mrf", .levels = numbered_levels({2, 2, 2})};
  const auto empty_margin = at::tensor({0.0, 0.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0});
  const auto limit = fit(states, empty_margin, options);
  EXPECT_THAT(limit.summary.notices, Contains(HasSubstr("no row has (x1 = 0, x2 = 0)")));
  EXPECT_EQ(scalar(limit.model.log_prob(states)[0]), -INFINITY);

  // Haberman's table: no margin is empty, yet the maximum is at infinity.
  const auto corners = at::tensor({0.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 0.0});
  EXPECT_THAT(fit(states, corners, options).summary.notices, Contains(has_code("no_mle")));

  options.prior.variance = 2;
  const auto map = fit(states, empty_margin, options);
  EXPECT_THAT(map.summary.notices, IsEmpty());
  EXPECT_TRUE(map.model.log_prob(states).isfinite().all().item<bool>());
}

TEST(Field, TheMapBalancesTheCountsAgainstThePrior) {
  const auto counts = at::tensor({9.0, 1.0, 2.0, 0.0});
  const auto states = all_states({2, 2});
  const auto model =
      fit(states, counts,
          {.family = "mrf", .levels = numbered_levels({2, 2}), .prior = {.variance = 0.5}})
          .model;
  const auto signs = at::tensor({1.0, -1.0, -1.0, 1.0});
  const auto log_p = model.log_prob(states);
  // The interaction's four cells are ±w, so its penalty is 4w² / 2v.
  const double w = scalar(signs.dot(log_p)) / 4;
  EXPECT_NEAR(scalar(signs.dot(counts - 12 * log_p.exp())), 4 * w / 0.5, 1e-7);
  EXPECT_NEAR(parameters_of(model)["terms"][2]["strength"], std::abs(w), 1e-9);
}

TEST(Field, AWideGraphGoesToChainsAndIsRefusedByExactMethods) {
  // Columns are noisy copies of the first, so the true likelihood is known.
  const auto flips = at::rand({6000, 28}, seeded_generator(0)) < 0.3;
  auto x = (flips ^ flips.slice(1, 0, 1)).to(at::kDouble);
  x.select(1, 0).copy_(flips.select(1, 0));
  FitOptions options{.family = "mrf", .levels = numbered_levels(std::vector<std::size_t>(28, 2))};
  const auto result = fit(x, options);
  EXPECT_EQ(fit_of(result).method, "sml");
  EXPECT_EQ(result.summary.log_z.method, "annealed importance sampling");
  const double truth = scalar(at::where(flips, std::log(0.3), std::log(0.7)).sum(1).mean());
  EXPECT_NEAR(fit_of(result).log_likelihood, truth + 406.0 / 2 / 6000, 0.03);
  EXPECT_TRUE(near(result.model.sample(4000).mean(0), x.mean(0), 0.04));

  options.method = "ipf";
  EXPECT_THAT(refusal([&] { std::ignore = fit(x, options); }),
              AllOf(HasSubstr("tree width 27"), HasSubstr("`method = sml`")));
}

TEST(FieldChains, ThoseStuckInDifferentStatesHaveNotMixed) {
  // Two variables that must agree, so that no sweep can change either.
  const graphs::FactorGraph graph({2, 2}, {{0, 1}});
  const auto sweep = graphs::Sweep::gibbs(graph);
  const FieldTarget target(graph, sweep, {0, 0, 0, 0, 0, -50, -50, 0});
  auto generator = seeded_generator(0);
  const auto start = at::zeros({16, 2}, at::kInt);
  EXPECT_TRUE(run_chains(*make_gibbs(1), target, start, generator).chains.mixed);
  start[3] = 1;
  EXPECT_FALSE(run_chains(*make_gibbs(1), target, start, generator).chains.mixed);
}

}  // namespace
}  // namespace ergon::test
