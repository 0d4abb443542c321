#pragma once

#include "learning/batches.hpp"
#include "learning/contrastive.hpp"
#include "learning/monitor.hpp"

namespace ergon {

/// Contrastive training of a potential on a table's latent rows.
class RowContrast final : public Contrastive {
 public:
  static constexpr std::int64_t kChains = 4096;

  /// References must outlive this.
  RowContrast(Potential& potential, Sampler& sampler, Monitor monitor, Batches batches,
              Tensor chains)
      : Contrastive(sampler, std::move(chains)),
        potential_(&potential),
        monitor_(std::move(monitor)),
        batches_(std::move(batches)),
        escape_distance_(1e3 * (1 + scalar(batches_.rows().norm(INFINITY)))) {}

  [[nodiscard]] std::vector<Tensor> parameters() const override { return potential_->parameters(); }

  [[nodiscard]] Reading measure(std::int64_t step) override {
    return monitor_.measure(step, *make_target(*potential_), chains());
  }

  void exchange(State& state) override {
    Contrastive::exchange(state);
    batches_.exchange(state);
  }

 protected:
  std::unique_ptr<Target> target_for(const Turn& /*turn*/) override {
    return make_target(*potential_);
  }

  Tensor contrast(const Turn& turn, const Target& target, Generator& generator) override {
    const auto batch = batches_.at_step(turn.step, kBatch, target, generator);
    const auto energies = potential_->trainable_energy(at::cat({batch, turn.states}));
    const auto signs = at::cat({at::full({batch.size(0)}, 1.0 / static_cast<double>(batch.size(0))),
                                at::full({kBatch}, -1.0 / kBatch)});
    const auto loss = energies.dot(signs);
    return scalar(turn.states.abs().max()) < escape_distance_ ? loss : loss + INFINITY;
  }

 private:
  Potential* potential_;
  Monitor monitor_;
  Batches batches_;
  double escape_distance_;  // A chain this far out has run away.
};

}  // namespace ergon
