#include "sequence/objectives.hpp"

namespace ergon {
namespace {

constexpr std::size_t kWatchedSequences = 200;

/// The labels of a run of sequences, one item to a row.
class ChainTarget final : public Target {
 public:
  ChainTarget(const ChainBatches& batches, std::int64_t step)
      : batches_(&batches), range_(batches.at_step(step)) {}

  /// One for each sequence.
  [[nodiscard]] Tensor energy(const Tensor& x) const override {
    std::vector<double> energies;
    each(x, [&](chains::Lattice& lattice, std::span<std::int32_t> path) {
      energies.push_back(-lattice.score(path));
    });
    return at::tensor(energies);
  }

  std::optional<double> gibbs_sweeps(Tensor& x, std::int64_t count,
                                     Generator& generator) const override {
    x = x.clone();
    Random random(next_seed(generator));
    each(x, [&](chains::Lattice& lattice, std::span<std::int32_t> path) {
      for (std::int64_t i = 0; i < count; ++i) lattice.sweep(path, random);
    });
    return 1;
  }

  void each(const Tensor& x,
            const std::function<void(chains::Lattice&, std::span<std::int32_t>)>& visit) const {
    chains::Lattice lattice(batches_->weights);
    auto rest = values_of<std::int32_t>(x);
    for (auto i = range_.first; i < range_.second; ++i) {
      const auto sequence = batches_->corpus[i];
      lattice.load(sequence);
      visit(lattice, rest.first(sequence.length()));
      rest = rest.subspan(sequence.length());
    }
  }

 private:
  const ChainBatches* batches_;
  std::pair<std::size_t, std::size_t> range_;
};

/// In nats an item.
double mean_log_likelihood(const chains::Corpus& corpus, std::size_t count,
                           const chains::Weights& weights, const StateNetwork* network) {
  count = std::min(count, corpus.size());
  double items = std::numeric_limits<double>::min();
  for (std::size_t i = 0; i < count; ++i)
    items += corpus[i].weight * static_cast<double>(corpus[i].length());
  return log_likelihood_of(corpus, count, weights, network) / items;
}

}  // namespace

double log_likelihood_of(const chains::Corpus& corpus, std::size_t count,
                         const chains::Weights& weights, const StateNetwork* network) {
  constexpr std::size_t kBlock = 64;
  const at::NoGradGuard no_grad;
  chains::Lattice lattice(weights);
  Tensor scores;
  std::span<float> rest;
  double total = 0;
  for (std::size_t i = 0; i < count; ++i) {
    if (network != nullptr && i % kBlock == 0)
      rest = values_of<float>(scores = network->forward(corpus, i, std::min(i + kBlock, count)));
    lattice.load(corpus[i], rest);
    if (network != nullptr) rest = rest.subspan(corpus[i].length() * weights.labels);
    const double score = lattice.score(corpus[i].labels);
    total += corpus[i].weight * (score - lattice.marginalise());
  }
  return total;
}

ChainBatches::ChainBatches(chains::Corpus shuffled, std::size_t items_in_batch,
                           const chains::Features& features, Tensor units, double c2)
    : corpus(std::move(shuffled)),
      weights(features),
      parameter(at::zeros_like(units)),
      cuts_(corpus.cuts(1 + corpus.labels().size() / items_in_batch)),
      units_(std::move(units)),
      c2_(c2) {}

Tensor ChainBatches::estimate(std::span<const double> gradient) const {
  const auto total = by_feature() * (2 * c2_ / static_cast<double>(size()));
  weights.gather(gradient, values_of(total));
  return total.mul_(units_);
}

Metrics ChainContrast::measure(std::int64_t step) {
  batches_->refresh();
  const double value =
      mean_log_likelihood(batches_->corpus, kWatchedSequences, batches_->weights, nullptr);
  return {.point = {.step = step, .training = value, .validation = value}};
}

std::pair<std::int64_t, std::int64_t> ChainContrast::rows_at(std::int64_t step) const {
  const auto [first, end] = batches_->at_step(step);
  return {batches_->corpus.first_item(first), batches_->corpus.first_item(end)};
}

std::unique_ptr<Target> ChainContrast::target_for(const ChainBatch& batch) {
  batches_->refresh();
  return std::make_unique<ChainTarget>(*batches_, batch.step);
}

std::vector<Tensor> ChainContrast::contrast(const ChainBatch& batch, const Target& /*target*/,
                                            Generator& /*generator*/) {
  std::vector<double> gradient(batches_->weights.values.size());
  ChainTarget(*batches_, batch.step)
      .each(batch.states, [&](chains::Lattice& lattice, std::span<std::int32_t> path) {
        lattice.add_contrast(path, gradient);
      });
  return {batches_->estimate(gradient)};
}

std::vector<Tensor> NeuralChain::parameters() const {
  auto all = network_->parameters();
  all.push_back(batches_->parameter);
  return all;
}

std::vector<Tensor> NeuralChain::gradient(std::int64_t step, Generator& generator) {
  batches_->refresh();
  const auto [first, end] = batches_->at_step(step);
  const auto scores = network_->forward(batches_->corpus, first, end, &generator);
  const auto slopes = scores.detach().clone();
  auto rest = values_of<float>(slopes);
  chains::Lattice lattice(batches_->weights);
  std::vector<double> gradient(batches_->weights.values.size());
  for (auto i = first; i < end; ++i) {
    lattice.load(batches_->corpus[i], rest);
    lattice.add_gradient(gradient);
    for (std::size_t t = 0; t < batches_->corpus[i].length(); ++t) {
      // Tiny slopes would be subnormal, and slow, in float32.
      std::ranges::transform(lattice.row(t), rest.begin(), [](double slope) {
        return std::abs(slope) < 1e-12 ? 0 : static_cast<float>(slope);
      });
      rest = rest.subspan(lattice.row(t).size());
    }
  }
  auto all = gradient_of((scores * slopes).sum(), network_->parameters());
  all.push_back(batches_->estimate(gradient));
  return all;
}

Metrics NeuralChain::measure(std::int64_t step) {
  batches_->refresh();
  return {.point = {.step = step,
                    .training = mean_log_likelihood(batches_->corpus, kWatchedSequences,
                                                    batches_->weights, network_),
                    .validation = mean_log_likelihood(validation_, validation_.size(),
                                                      batches_->weights, network_)}};
}

}  // namespace ergon
