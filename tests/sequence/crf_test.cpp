#include "ergon/tagger.hpp"
#include "tests/support/graphs.hpp"

namespace ergon::test {
namespace {

/// Sticky labels, seen through a noisy hint and through two bits whose parity gives the first away.
std::vector<Sequence> sticky_sequences(std::size_t count, std::uint64_t seed) {
  Random random(shifted_seed(seed));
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

}  // namespace
}  // namespace ergon::test
