#pragma once

#include <memory>

#include "sampling/sampler.hpp"
#include "training/objective.hpp"

namespace ergon {

/// The maximum-likelihood gradient: mean ∇θE over the data less mean ∇θE over persistent chains.
/// The chains take turns, a batch at each step.
class Contrastive : public Objective {
 public:
  static constexpr std::int64_t kBatch = 256;

  /// `sampler` must outlive this.
  Contrastive(Sampler& sampler, Tensor chains) : sampler_(&sampler), chains_(std::move(chains)) {}

  std::vector<Tensor> gradient(std::int64_t step, Generator& generator) override;

  [[nodiscard]] double divergence_threshold() const override {
    return divergence_threshold_for(chains_.size(1));
  }

  [[nodiscard]] ChainSnapshot snapshot_chains() const final;
  void restore(const ChainSnapshot& state) final;
  void describe(Check& check) const final;
  void serialise(Serialiser& state) override;

 protected:
  struct ChainBatch {
    std::int64_t step = 0;
    std::int64_t first = 0;  ///< Among all the chains.
    Tensor states;
  };

  [[nodiscard]] virtual std::int64_t batch_size() const { return kBatch; }

  /// The first row of the chains that move at a step, and their end.
  [[nodiscard]] virtual std::pair<std::int64_t, std::int64_t> rows_at(std::int64_t step) const;

  /// What the turn's chains run on, at the present weights.
  virtual std::unique_ptr<Target> target_for(const ChainBatch& batch) = 0;

  /// The gradient, once they have moved.
  virtual std::vector<Tensor> contrast(const ChainBatch& batch, const Target& target,
                                       Generator& generator) = 0;

  /// One transition, which also tunes the sampler.
  void move(const Target& target, Tensor& states, Generator& generator);

  [[nodiscard]] const Tensor& chains() const { return chains_; }

 private:
  Sampler* sampler_;
  Tensor chains_;
  StepInfo info_;
};

void serialise_sampler(Sampler& sampler, Serialiser& state);

}  // namespace ergon
