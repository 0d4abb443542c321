#pragma once

#include "table/batches.hpp"
#include "table/monitor.hpp"
#include "training/examples.hpp"

namespace ergon {

/// A table's latent rows.
class TableExamples final : public Examples {
 public:
  /// `potential` must outlive this.
  TableExamples(Potential& potential, LikelihoodMonitor monitor, Batches batches)
      : potential_(&potential),
        monitor_(std::move(monitor)),
        batches_(std::move(batches)),
        escape_distance_(1e3 *
                         (1 + scalar(batches_.rows().max().maximum(-batches_.rows().min())))) {}

  [[nodiscard]] std::vector<Tensor> parameters() const override {
    return trainable_parameters(*potential_);
  }
  Tensor energy(const Tensor& x) override { return potential_->forward(x); }
  Tensor trainable_energy(const Tensor& x) override { return potential_->trainable_energy(x); }
  std::unique_ptr<Target> target() override { return make_target(*potential_); }

  Tensor batch(std::int64_t step, std::int64_t size, const Target& target,
               Generator& generator) override {
    return batches_.at_step(step, size, target, generator);
  }

  [[nodiscard]] Metrics measure(std::int64_t step, const Tensor& chains) override {
    return monitor_.measure(step, *target(), chains);
  }
  [[nodiscard]] double divergence_threshold() const override {
    return divergence_threshold_for(batches_.rows().size(1));
  }
  [[nodiscard]] double escape_distance() const override { return escape_distance_; }
  void serialise(Serialiser& state) override { batches_.serialise(state); }

 private:
  Potential* potential_;
  LikelihoodMonitor monitor_;
  Batches batches_;
  double escape_distance_;
};

}  // namespace ergon
