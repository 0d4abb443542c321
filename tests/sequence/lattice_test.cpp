#include "sequence/lattice/lattice.hpp"

#include <hwy/targets.h>

#include "sequence/lattice/likelihood.hpp"
#include "sequence/lattice/scorecard.hpp"
#include "tests/support/graphs.hpp"

namespace ergon::test {
namespace {

/// Short sequences with weights, real values and attributes on transitions, and random weights.
struct RandomChain {
  explicit RandomChain(std::uint64_t seed)
      : random(shifted_seed(seed)), labels(seed == 7 ? 41 : 2 + seed * 3 % 10) {
    for (int i = 0; i < 5; ++i) add_sequence(1 + random() % (labels > 20 ? 2 : 3));
    features = chains::find_features(corpus, labels,
                                     {.on_transition = {false, false, false, false, true},
                                      .all_states = seed % 2 == 0,
                                      .all_transitions = seed % 3 == 0,
                                      .min_frequency = -1e9})
                   .features;
    while (w.size() < features.slots.size()) w.push_back(normal(random));
  }

  void add_sequence(std::size_t length) {
    for (std::size_t t = 0; t < length; ++t) {
      for (int i = 0; i < 3; ++i)
        corpus.add_attribute(static_cast<std::int32_t>(random() % 5), normal(random));
      corpus.end_item(static_cast<std::int32_t>(random() % labels));
    }
    corpus.end_sequence(0.5 + static_cast<double>(random() % 3));
  }

  /// By the definition of the features.
  template <class Path>
  [[nodiscard]] double score(const chains::SequenceView& sequence, const Path& path) const {
    double total = 0;
    for (std::size_t t = 0; t < sequence.length(); ++t) {
      const auto add = [&](std::size_t attribute, double value) {
        for (auto f = features.starts[attribute]; f < features.starts[attribute + 1]; ++f) {
          const double slot = features.slots[f];
          if (slot == path[t] ||
              (t > 0 && slot == static_cast<double>(labels) * (1 + path[t - 1]) + path[t]))
            total += value * w[f];
        }
      };
      sequence.each(t, add);
      add(features.attributes(), 1);
    }
    return total;
  }

  [[nodiscard]] Tensor paths(std::size_t i) const {
    return all_states(std::vector(corpus[i].length(), labels));
  }

  [[nodiscard]] Tensor scores(std::size_t i) const {
    std::vector<double> all;
    const auto every = paths(i);
    for (auto rest = values_of(every); !rest.empty(); rest = rest.subspan(corpus[i].length()))
      all.push_back(score(corpus[i], rest));
    return at::tensor(all);
  }

  [[nodiscard]] chains::Weights laid_out() const {
    chains::Weights weights(features);
    weights.set(w);
    return weights;
  }

  [[nodiscard]] double loss(std::vector<double>& gradient) const {
    gradient.resize(w.size());
    const auto weights = laid_out();
    return chains::Likelihood(corpus, weights).loss(gradient);
  }

  Random random;
  std::normal_distribution<double> normal;
  std::size_t labels;
  chains::Corpus corpus;
  chains::Features features;
  std::vector<double> w;
};

TEST(Lattice, MatchesEnumerationOnEveryInstructionSet) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (std::uint64_t seed = 0; seed < 8; ++seed) {
      const RandomChain chain(seed);
      const auto weights = chain.laid_out();
      chains::Lattice lattice(weights);
      double loss = 0;
      for (std::size_t i = 0; i < chain.corpus.size(); ++i) {
        const auto sequence = chain.corpus[i];
        const auto scores = chain.scores(i);
        lattice.load(sequence);
        EXPECT_NEAR(chain.score(sequence, lattice.best()), scalar(scores.max()), 1e-10);
        EXPECT_NEAR(lattice.marginalise(), scalar(scores.logsumexp(0)), 1e-10);
        const auto first_is_one = (chain.paths(i).select(1, 0) == 1).to(at::kDouble);
        EXPECT_NEAR(lattice.row(0)[1], scalar(scores.softmax(0).dot(first_is_one)), 1e-10);
        loss += sequence.weight *
                (scalar(scores.logsumexp(0)) - chain.score(sequence, sequence.labels));
      }
      std::vector<double> gradient;
      EXPECT_NEAR(chain.loss(gradient), loss, 1e-9) << hwy::TargetName(target);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Lattice, HasTheGradientOfFiniteDifferences) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    RandomChain chain(seed);
    std::vector<double> gradient;
    std::vector<double> unused;
    std::ignore = chain.loss(gradient);
    for (std::size_t f = 0; f < gradient.size(); ++f) {
      chain.w[f] += 1e-5;
      const double above = chain.loss(unused);
      chain.w[f] -= 2e-5;
      EXPECT_NEAR(gradient[f], (above - chain.loss(unused)) / 2e-5, 1e-6) << seed << " " << f;
      chain.w[f] += 1e-5;
    }
  }
}

TEST(Lattice, SweepsDrawFromTheConditional) {
  RandomChain chain(10);
  chain.add_sequence(3);
  for (auto& weight : chain.w) weight /= 2;
  const auto weights = chain.laid_out();
  chains::Lattice lattice(weights);
  lattice.load(chain.corpus[5]);
  std::vector<std::int32_t> path(3);
  std::vector<double> shares(8);
  for (int i = 0; i < 40000; ++i) {
    lattice.sweep(path, chain.random);
    shares[4 * path[0] + 2 * path[1] + path[2]] += 1.0 / 40000;
  }
  EXPECT_TRUE(near(at::tensor(shares), chain.scores(5).softmax(0), 0.015));
}

TEST(Lattice, IsStableOnAHundredThousandItems) {
  RandomChain chain(1);
  chain.add_sequence(100000);
  for (auto& weight : chain.w) weight *= 10;
  const auto weights = chain.laid_out();
  chains::Lattice lattice(weights);
  lattice.load(chain.corpus[5]);
  const double best = chain.score(chain.corpus[5], lattice.best());
  const double log_z = lattice.marginalise();
  EXPECT_GT(log_z, best);
  EXPECT_LT(log_z, best + 1e5 * std::log(chain.labels));
  for (const auto t : {0, 50000, 99999})
    EXPECT_NEAR(std::reduce(lattice.row(t).begin(), lattice.row(t).end()), 1, 1e-9);

  std::vector<double> gradient;
  std::vector<double> unused;
  const double before = chain.loss(gradient);
  chain.w[0] += 1e-5;
  EXPECT_NEAR((chain.loss(unused) - before) / 1e-5, gradient[0], 1e-3 * std::abs(gradient[0]));
}

TEST(Scorecard, CountsChunksAsConllevalDoes) {
  // An I after O or another type starts a chunk, and a chunk is right only with both of its ends.
  const std::vector<std::string> truth{"B-NP", "I-NP", "O", "I-VP", "I-NP", "B-NP", "I-NP", "S-PP"};
  const std::vector<std::string> guess{"I-NP", "I-NP", "O", "B-VP", "B-NP", "I-NP", "I-NP", "B-PP"};
  chains::Scorecard card;
  card.add(truth, guess);
  card.add_chunks(truth, guess);
  EXPECT_EQ(card.chunks.actual, 5);
  EXPECT_EQ(card.chunks.guessed, 4);
  EXPECT_EQ(card.chunks.right, 3);
  EXPECT_EQ(card.items.precision(), 3.0 / 8);
  EXPECT_EQ(card.labels["I-NP"].precision(), 2.0 / 4);
  EXPECT_EQ(card.labels["I-NP"].recall(), 2.0 / 3);
}

}  // namespace
}  // namespace ergon::test
