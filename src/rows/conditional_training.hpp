#pragma once

#include "core/blocks.hpp"
#include "models/conditional.hpp"
#include "training/objective.hpp"

// What logs and predictors share in training a conditional energy.
namespace ergon {

/// Latent rows, each with its context.
struct RowsInContext {
  Tensor z;
  Tensor contexts;
  Tensor offsets = {};     ///< What each row's energy gains in the data's units.
  Tensor log_shares = {};  ///< Of the members that judge each row, unless all do.

  [[nodiscard]] RowsInContext select(const Tensor& rows) const;
  /// At most so many, evenly spaced.
  [[nodiscard]] RowsInContext thinned(std::int64_t most) const;
  [[nodiscard]] RowsInContext on(at::Device device, at::ScalarType type = at::kFloat) const;
};

/// `[N]`, of the latent rows.
Tensor log_densities(const ConditionalEnergy& energy, const RowsInContext& rows);

/// The conditional likelihood of rows given their contexts.
class ConditionalObjective final : public Objective {
 public:
  struct Plan {
    /// Gives a batch, with values spread over their steps. For the base it has a run for each
    /// member.
    std::function<RowsInContext(Generator&)> draw;
    RowsInContext training;  ///< Those that are watched.
    RowsInContext validation;
    bool trains_base = true;
    std::int64_t candidates = 0;  ///< For each row's chain, if f is trained.
  };

  /// `energy` must outlive this, and be on the rows' device.
  ConditionalObjective(ConditionalEnergy& energy, Plan plan)
      : energy_(&energy), plan_(std::move(plan)) {}

  [[nodiscard]] std::vector<Tensor> parameters() const override {
    return plan_.trains_base ? energy_->parameters() : energy_->correction().parameters();
  }
  std::vector<Tensor> gradient(std::int64_t step, Generator& generator) override;
  [[nodiscard]] Metrics measure(std::int64_t step) override;
  [[nodiscard]] double divergence_threshold() const override {
    return divergence_threshold_for(energy_->shape().outputs);
  }

 private:
  ConditionalEnergy* energy_;
  Plan plan_;
};

/// Throws for an option that only a model without a context has. `cause` is the option that gave it
/// one.
void refuse_unconditional_options(const TrainOptions& options, std::string_view cause);

/// For a summary.
std::string log_z_method(const ConditionalEnergy& energy);

/// Ends training: the energy is then on the CPU, and in float64.
void freeze_network(ConditionalEnergy& energy);

}  // namespace ergon
