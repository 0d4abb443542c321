#include "graphical/crf_objective.hpp"
#include "graphical/field_contrast.hpp"
#include "sequence/lattice/likelihood.hpp"
#include "sequence/objectives.hpp"
#include "tests/support/graphs.hpp"

// Adam hides a gradient's scale, and a weak prior hides its penalty, so a fit can end well with
// either wrong. These hold the weights still, under a strong prior.
namespace ergon::test {
namespace {

class StochasticGradients : public testing::Test {
 protected:
  /// At random weights, the sum of a pass's `batches` estimates has the mean that finite
  /// differences of `loss` give.
  void expect_unbiased(Objective& objective, std::int64_t batches,
                       const std::function<double(const Tensor&)>& loss) {
    constexpr std::int64_t kPasses = 200;
    const auto w = objective.parameters()[0].normal_(0, 0.3, generator);
    std::vector<Tensor> slopes;
    for (const auto& move : (1e-5 * at::eye(w.size(0), at::kDouble)).unbind())
      slopes.push_back(at::tensor((loss(w + move) - loss(w - move)) / 2e-5));

    const auto passes = at::zeros({kPasses, w.size(0)}, at::kDouble);
    for (std::int64_t i = 0; i < kPasses * batches; ++i)
      passes[i / batches].add_(objective.gradient(i, generator)[0]);
    const auto errors = passes.std(0) / std::sqrt(kPasses) + 1e-6;
    EXPECT_LT(scalar(((passes.mean(0) - at::cat(slopes)) / errors).abs().max()), 4.5);
  }

  Generator generator = seeded_generator(0);
  std::unique_ptr<Sampler> sampler = make_gibbs(5);  // Enough for passes to be independent.
};

TEST_F(StochasticGradients, OfAFieldMatchEnumeration) {
  const graphs::LogLinear terms({2, 3, 2}, {{0, 1}, {1, 2}, {0, 2}});
  const auto& graph = terms.graph();
  const Enumeration data(
      graph, to_vector(0.5 * at::randn({static_cast<std::int64_t>(graph.cells())}, generator)));
  graphs::MarginProblem problem;
  problem.terms = &terms;
  problem.margins = data.marginals;
  problem.ridge = 0.3;
  FieldContrast objective(problem, *sampler, at::zeros({Contrastive::kBatch, 3}, at::kInt));
  const graphs::Coordinates coordinates(graph, problem.margins, /*whiten=*/false, problem.ridge);
  expect_unbiased(objective, 1, [&](const Tensor& w) {
    auto tables = coordinates.tables_at(values_of(w));
    const double loss =
        Enumeration(graph, tables).log_z - graphs::mean_score(data.marginals, tables);
    terms.to_effects(tables);
    return loss + problem.ridge * scalar(at::tensor(tables).square().sum()) / 2;
  });
}

TEST_F(StochasticGradients, OfATableCrfMatchTheExactLoss) {
  constexpr std::int64_t kRows = Contrastive::kBatch + 50;
  constexpr double kC2 = 20;
  const graphs::FactorGraph graph({2, 3, 2}, {{0, 1}, {1, 2}});
  const CrfRows rows{
      .graph = &graph,
      .design = at::randn({kRows, 2}, generator, at::kDouble),
      .labels = random_rows(all_states(graph.levels()), kRows, generator).to(at::kInt),
      .weights = 3 * at::rand({kRows}, generator, at::kDouble)};
  CrfContrast objective(rows, kC2, *sampler);
  const auto plan = graphs::plan_elimination(graph);
  std::vector<double> unused(rows.size());
  expect_unbiased(objective, 2, [&](const Tensor& w) {
    return rows.exact_loss(plan, values_of(w), unused) + kC2 * scalar(w.dot(w));
  });
}

TEST_F(StochasticGradients, OfAChainCrfMatchTheExactLoss) {
  constexpr double kC2 = 3;
  Random random(next_seed(generator));
  chains::Corpus corpus;
  for (int i = 0; i < 30; ++i) {
    for (int t = 0; t < 4; ++t) {
      corpus.add_attribute(static_cast<std::int32_t>(random() % 3), 0.5 + uniform(random));
      corpus.end_item(static_cast<std::int32_t>(random() % 3));
    }
    corpus.end_sequence(0.5 + i % 3);
  }
  const auto features =
      chains::find_features(corpus, 3, {.on_transition = {false, false, true}}).features;
  const auto units = 0.2 + at::rand({std::ssize(features.slots)}, generator, at::kDouble);
  ChainBatches batches(corpus, 50, features, units, kC2);
  ASSERT_GT(batches.size(), 1);
  ChainContrast objective(batches, *sampler);
  chains::Weights weights(features);
  std::vector<double> unused(features.slots.size());
  expect_unbiased(objective, batches.size(), [&](const Tensor& parameter) {
    const auto w = parameter * units;
    weights.set(values_of(w));
    return chains::Likelihood(corpus, weights).loss(unused) + kC2 * scalar(w.dot(w));
  });
}

}  // namespace
}  // namespace ergon::test
