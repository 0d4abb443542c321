#include "ergon/fit.hpp"
#include "ergon/tagger.hpp"
#include "learning/crf_objective.hpp"
#include "tests/support/graphs.hpp"

namespace ergon::test {
namespace {

double objective_of(const Summary& summary) {
  return summary.fit.value_or(Fit()).objective.value_or(NAN);
}

/// Sticky labels, seen through a noisy hint and through two bits whose parity gives the first away.
std::vector<Sequence> sticky_sequences(std::size_t count, std::uint64_t seed) {
  graphs::Random random(seed);
  std::vector<Sequence> sequences(count);
  for (auto& sequence : sequences) {
    auto label = random() % 3;
    for (int t = 0; t < 8; ++t) {
      if (random() % 3 == 0) label = random() % 3;
      const auto bit = random() % 2;
      sequence.labels.push_back(std::to_string(label));
      sequence.items.push_back(
          {{.name = fmt::format("hint={}", random() % 2 == 0 ? label : random() % 3)},
           {.name = fmt::format("left={}", bit)},
           {.name = fmt::format("right={}", label == 0 ? bit : 1 - bit)},
           {.name = fmt::format("noise={}", random() % 40)}});
    }
  }
  return sequences;
}

double accuracy_of(const Tagger& tagger) {
  double right = 0;
  for (const auto& sequence : sticky_sequences(200, 9)) {
    const auto labels = tagger.tag(sequence.items);
    for (std::size_t t = 0; t < labels.size(); ++t)
      right += labels[t] == sequence.labels[t] ? 1 : 0;
  }
  return right / 1600;
}

TEST(ChainCrf, SolvesTheTwoItemCase) {
  const std::vector<Sequence> data{
      {.items = {{{.name = "x"}}, {{.name = "y"}}}, .labels = {"a", "b"}}};
  const auto tagger = fit_tagger(data);
  EXPECT_EQ(tagger.summary().fit.value_or(Fit()).free_parameters, 3);
  EXPECT_NEAR(objective_of(tagger.summary()), 1.166593, 1e-6);
  const auto score = [&](const std::vector<std::string>& labels) {
    return tagger.log_prob(data[0].items, labels) -
           tagger.log_prob(data[0].items, std::vector<std::string>{"b", "a"});
  };
  EXPECT_NEAR(score({"a", "a"}), 0.202243, 1e-6);
  EXPECT_NEAR(score({"b", "b"}), 0.202243, 1e-6);
  EXPECT_NEAR(score({"a", "b"}) - score({"a", "a"}) - score({"b", "b"}), 0.313555, 1e-6);
  EXPECT_EQ(score({"a", "c"}), -INFINITY);
}

TEST(ChainCrf, AWeightIsARepeat) {
  auto weighted = sticky_sequences(20, 1);
  auto repeated = weighted;
  repeated.insert(repeated.end(), 2, weighted[3]);
  weighted[3].weight = 3;
  EXPECT_NEAR(objective_of(fit_tagger(weighted).summary()),
              objective_of(fit_tagger(repeated).summary()), 1e-3);
}

TEST(ChainCrf, AnL1PenaltyHasTheClosedFormOfALoneWeight) {
  // Nine a and one b: the two weights' gap d solves 10 σ(d) = 9 − c1, until c1 is 4.
  const std::vector<Sequence> data{{.items = {{{.name = "x"}}}, .labels = {"a"}, .weight = 9},
                                   {.items = {{{.name = "x"}}}, .labels = {"b"}}};
  for (const auto& [c1, share] : {std::pair(1.0, 0.8), std::pair(5.0, 0.5)}) {
    const auto tagger = fit_tagger(data, {.penalty = {.c1 = c1, .c2 = 0}});
    EXPECT_NEAR(tagger.explain(data[0].items).marginals[0][0], share, 1e-4);
  }
}

TEST(ChainCrf, SmlComesWithinOnePercent) {
  const auto data = sticky_sequences(300, 2);
  const auto stochastic = fit_tagger(data, {.method = "sml"}).summary();
  EXPECT_NEAR(objective_of(stochastic) / objective_of(fit_tagger(data).summary()), 1, 0.01);
  EXPECT_EQ(stochastic.stop_reason, StopReason::converged);
}

TEST(ChainCrf, ANetworkLearnsWhatLinearScoresCannot) {
  const auto data = sticky_sequences(400, 3);
  const auto neural = fit_tagger(data, {.hidden = {32}, .steps = 600});
  EXPECT_GT(accuracy_of(neural), accuracy_of(fit_tagger(data)) + 0.08);
  const Scratch folder;
  neural.save(folder / "m.pt");
  EXPECT_EQ(Tagger::load(folder / "m.pt").explain(data[0].items).marginals,
            neural.explain(data[0].items).marginals);
}

TEST(ChainCrf, AWatchedTaggerDoesNotChangeLater) {
  const auto data = sticky_sequences(20, 3);
  std::vector<std::pair<Tagger, double>> seen;
  const auto watch = [&](std::int64_t, const Tagger& tagger) {
    seen.emplace_back(tagger, tagger.explain(data[0].items).log_prob);
  };
  std::ignore = fit_tagger(data, {.hidden = {4}, .steps = 520, .watch = watch});
  EXPECT_EQ(seen.at(0).first.explain(data[0].items).log_prob, seen.at(0).second);
}

TEST(ChainCrf, ChecksItsTemplateBeforeReading) {
  const auto unread = [](Sequence&) -> bool { throw std::logic_error("read"); };
  EXPECT_THAT(refusal([&] { std::ignore = fit_tagger(unread, {.feature_template = "U:%x[0,0]"}); }),
              HasSubstr("template_columns"));
}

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
