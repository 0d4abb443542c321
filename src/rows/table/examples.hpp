#pragma once

#include "rows/table/monitor.hpp"
#include "training/examples.hpp"

namespace ergon {

/// The training rows in shuffled batches. Each incomplete row carries a chain over its missing
/// cells, which moves whenever the row is used.
class Batches {
 public:
  /// `completer` must outlive this. The rows move to `device`, but missing cells are drawn on the
  /// CPU.
  Batches(const LatentRows& rows, const Completer& completer, std::uint64_t seed,
          at::Device device);

  /// The batch for one step. Which rows it has depends on the step and the seed alone.
  Tensor at_step(std::int64_t step, std::int64_t size, const Target& target, Generator& generator);

  [[nodiscard]] const Tensor& rows() const { return rows_.z; }

  void serialise(Serialiser& state) const;

 private:
  LatentRows rows_;
  Tensor slots_;  // Each row's place among the incomplete ones, or −1.
  const Completer* completer_;
  std::uint64_t seed_;
  std::int64_t epoch_ = -1;
  Tensor order_;  // On the device.
};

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

  Potential& potential() override { return *potential_; }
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
