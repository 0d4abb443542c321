#include "ergon/fit.hpp"
#include "graphical/crf_objective.hpp"
#include "tests/support/graphs.hpp"

namespace ergon::test {
namespace {

TEST(TableCrf, MatchesEnumerationAndFiniteDifferences) {
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    const auto graph = random_field(seed).graph;
    auto generator = seeded_generator(seed);
    const auto states = all_states(graph.levels());
    const CrfRows rows{
        .graph = &graph,
        .design = at::randn({4, 2}, generator, at::kDouble),
        .labels = states.index_select(0, at::randint(states.size(0), {4}, generator, at::kLong))
                      .to(at::kInt),
        .weights = at::rand({4}, generator, at::kDouble)};
    auto w = to_vector(at::randn({rows.size()}, generator, at::kDouble));
    const auto plan = graphs::plan_elimination(graph);
    std::vector<double> gradient(w.size());
    std::vector<double> unused(w.size());

    double expected = 0;
    const auto fields = rows.design.mm(rows.matrix(w));
    for (std::int64_t i = 0; i < 4; ++i) {
      auto tables = rows.tables(w);
      std::ranges::transform(to_vector(fields[i]), tables, tables.begin(), std::plus());
      expected += scalar(rows.weights[i]) * (Enumeration(graph, tables).log_z -
                                             graph.score(tables, to_vector(rows.labels[i]).data()));
    }
    EXPECT_NEAR(rows.exact_loss(plan, w, gradient), expected, 1e-9);
    for (std::size_t f = 0; f < w.size(); ++f) {
      w[f] += 1e-5;
      const double above = rows.exact_loss(plan, w, unused);
      w[f] -= 2e-5;
      EXPECT_NEAR(gradient[f], (above - rows.exact_loss(plan, w, unused)) / 2e-5, 1e-6);
      w[f] += 1e-5;
    }
  }
}

/// Six labels that share a hidden cause, and then a noisy reading for each.
Tensor correlated_rows(std::int64_t count, std::uint64_t seed) {
  auto generator = seeded_generator(seed);
  const auto noise = [&](std::int64_t width) {
    return at::randn({count, width}, generator, at::kDouble);
  };
  const auto readings = noise(6);
  return at::cat({(readings + 2 * noise(1) + noise(6) > 0).to(at::kDouble), readings}, 1);
}

FitOptions six_labels(const std::string& cliques, const std::string& method) {
  FitOptions options;
  options.family = "crf";
  options.levels = numbered_levels({2, 2, 2, 2, 2, 2, 0, 0, 0, 0, 0, 0});
  options.labels = {"x1", "x2", "x3", "x4", "x5", "x6"};
  options.cliques = cliques;
  options.method = method;
  return options;
}

TEST(TableCrf, SmlComesWithinOnePercentOnAGrid) {
  const auto rows = correlated_rows(600, 1);
  EXPECT_NEAR(objective_of(fit(rows, six_labels("grid:2x3", "sml")).summary) /
                  objective_of(fit(rows, six_labels("grid:2x3", "exact")).summary),
              1, 0.01);
}

TEST(TableCrf, BeatsIndependentLogisticRegressions) {
  const auto rows = correlated_rows(1000, 1);
  const auto test = correlated_rows(2000, 2);
  const auto joint = fit(rows, six_labels("pairs", "exact")).model;
  const auto apart = fit(rows, six_labels("x1,x2,x3,x4,x5,x6", "exact")).model;
  EXPECT_GT(scalar(joint.log_prob(test).mean()), scalar(apart.log_prob(test).mean()) + 0.8);

  auto all = test[0].repeat({64, 1});
  all.slice(1, 0, 6) = all_states({2, 2, 2, 2, 2, 2});
  const auto log_probs = joint.log_prob(all);
  EXPECT_NEAR(scalar(log_probs.logsumexp(0)), 0, 1e-9);
  EXPECT_TRUE(near(joint.best(test.slice(0, 0, 1))[0], all[log_probs.argmax()], 0));
}

}  // namespace
}  // namespace ergon::test
