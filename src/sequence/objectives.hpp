#pragma once

#include "sequence/lattice/lattice.hpp"
#include "sequence/state_network.hpp"
#include "training/contrastive.hpp"

// Stochastic objectives of a chain CRF. Each step takes one run of a shuffled corpus.
namespace ergon {

/// A chain's linear weights as a parameter, and its corpus in batches.
class ChainBatches {
 public:
  /// The parameter is the weights over `units`, so that one learning rate suits any values.
  ChainBatches(chains::Corpus shuffled, std::size_t items_in_batch,
               const chains::Features& features, Tensor units, double c2);

  [[nodiscard]] std::int64_t size() const { return std::ssize(cuts_) - 1; }

  /// The first sequence of a step's batch, and its end.
  [[nodiscard]] std::pair<std::size_t, std::size_t> at_step(std::int64_t step) const {
    return {cuts_[step % size()], cuts_[step % size() + 1]};
  }

  [[nodiscard]] Tensor by_feature() const { return parameter * units_; }

  /// Brings `weights` up to date with the parameter.
  void refresh() { weights.set(values_of(by_feature())); }

  /// The whole objective's gradient in the parameter, as estimated from one batch's in the weights.
  [[nodiscard]] Tensor estimate(std::span<const double> gradient) const;

  chains::Corpus corpus;
  chains::Weights weights;
  Tensor parameter;

 private:
  std::vector<std::size_t> cuts_;
  Tensor units_;
  double c2_;
};

/// The weighted log-likelihood of the first `count` sequences, with any network's scores added.
double log_likelihood_of(const chains::Corpus& corpus, std::size_t count,
                         const chains::Weights& weights, const StateNetwork* network);

/// Stochastic maximum likelihood, with a persistent Gibbs chain for each sequence.
class ChainContrast final : public Contrastive {
 public:
  /// References must outlive this.
  ChainContrast(ChainBatches& batches, Sampler& sampler)
      : Contrastive(sampler, at::tensor(batches.corpus.labels()).unsqueeze(1)),
        batches_(&batches) {}

  [[nodiscard]] std::vector<Tensor> parameters() const override { return {batches_->parameter}; }
  [[nodiscard]] Metrics measure(std::int64_t step) override;

 protected:
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> rows_at(std::int64_t step) const override;
  std::unique_ptr<Target> target_for(const ChainBatch& batch) override;
  std::vector<Tensor> contrast(const ChainBatch& batch, const Target& target,
                               Generator& generator) override;

 private:
  ChainBatches* batches_;
};

/// The exact likelihood, with a network's state scores. Forward-backward gives the gradient in
/// those scores, and autograd carries it through the network.
class NeuralChain final : public Objective {
 public:
  /// References must outlive this.
  NeuralChain(ChainBatches& batches, StateNetwork& network, chains::Corpus validation)
      : batches_(&batches), network_(&network), validation_(std::move(validation)) {}

  [[nodiscard]] std::vector<Tensor> parameters() const override;
  std::vector<Tensor> gradient(std::int64_t step, Generator& generator) override;
  [[nodiscard]] Metrics measure(std::int64_t step) override;
  [[nodiscard]] double divergence_threshold() const override { return 1; }

 private:
  ChainBatches* batches_;
  StateNetwork* network_;
  chains::Corpus validation_;
};

}  // namespace ergon
