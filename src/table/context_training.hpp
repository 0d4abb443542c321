#pragma once

#include "models/conditional.hpp"
#include "training/objective.hpp"

namespace ergon {

/// Latent rows, each with its context.
struct RowsInContext {
  Tensor z;
  Tensor contexts;
  Tensor offsets;  ///< What each row's energy gains in the data's units.

  [[nodiscard]] RowsInContext select(const Tensor& rows) const {
    return {.z = z.index_select(0, rows),
            .contexts = contexts.index_select(0, rows),
            .offsets = offsets.index_select(0, rows)};
  }
};

/// In blocks, so that its scratch memory is bounded.
ConditionalEnergy::Evaluation evaluate_in_blocks(const ConditionalEnergy& energy, const Tensor& z,
                                                 const Tensor& contexts);

/// The conditional likelihood of rows given their contexts.
class ConditionalObjective final : public Objective {
 public:
  struct Data {
    RowsInContext training;
    RowsInContext validation;
    /// Gives noise to add to the training rows that it lists, which spreads values over their
    /// steps.
    std::function<Tensor(const Tensor& rows, Generator& generator)> dither;
  };

  /// `energy` must outlive this, and be on the rows' device.
  ConditionalObjective(ConditionalEnergy& energy, Data data, std::int64_t batch)
      : energy_(&energy), data_(std::move(data)), batch_(batch) {}

  [[nodiscard]] std::vector<Tensor> parameters() const override {
    return trainable_parameters(*energy_);
  }
  std::vector<Tensor> gradient(std::int64_t step, Generator& generator) override;
  [[nodiscard]] Metrics measure(std::int64_t step) override;
  [[nodiscard]] double divergence_threshold() const override {
    return divergence_threshold_for(data_.training.z.size(1));
  }

 private:
  ConditionalEnergy* energy_;
  Data data_;
  std::int64_t batch_;
};

}  // namespace ergon
