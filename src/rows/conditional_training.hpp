#pragma once

#include "core/blocks.hpp"
#include "models/conditional.hpp"
#include "training/folds.hpp"
#include "training/losses.hpp"
#include "training/objective.hpp"
#include "training/run.hpp"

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

/// `[N]`, of the latent rows. If each has several points, as `[N, S, W]`, of their sum.
Tensor log_densities(const ConditionalEnergy& energy, const RowsInContext& rows);

/// How the base is shaped and the correction trained, with all that the options left open decided.
/// Each batch has other contexts, so every chain starts at its row.
struct ConditionalMethod {
  ConditionalMethod(const TrainOptions& options, std::int64_t usual_candidates);

  /// Null if the objective has no chains.
  [[nodiscard]] std::unique_ptr<Sampler> make_sampler() const;

  BaseKind base;
  LossKind loss;
  LossSettings loss_settings;
  std::int64_t candidates;             ///< The base's draws that each chain resamples among.
  std::optional<std::string> sampler;  ///< For any local steps before that.
  SamplerSettings sampler_settings;
  nlohmann::json settings = nlohmann::json::object();  ///< Those that were set, for a model file.
};

/// The base's likelihood of rows given their contexts, and a method's loss in any correction.
class ConditionalObjective final : public Objective {
 public:
  struct Plan {
    /// Gives a batch, with values spread over their steps. For the base it has a run for each
    /// member.
    std::function<RowsInContext(Generator&)> draw;
    RowsInContext training;  ///< Those that are watched.
    RowsInContext validation;
    bool trains_base = true;
    /// Before this step any slopes stay 0. Otherwise a component may stretch over two modes.
    std::int64_t first_sloped_step = 0;
  };

  /// `energy` and `method` must outlive this. The energy is on the rows' device.
  ConditionalObjective(ConditionalEnergy& energy, const ConditionalMethod& method, Plan plan)
      : energy_(&energy),
        method_(&method),
        plan_(std::move(plan)),
        sampler_(method.make_sampler()) {}

  [[nodiscard]] std::vector<Tensor> parameters() const override {
    return plan_.trains_base ? energy_->parameters() : energy_->correction_parameters();
  }
  std::vector<Tensor> gradient(std::int64_t step, Generator& generator) override;
  [[nodiscard]] Metrics measure(std::int64_t step) override;
  [[nodiscard]] double divergence_threshold() const override {
    return divergence_threshold_for(energy_->shape().outputs);
  }
  void describe(Check& check) const override;
  void serialise(Serialiser& state) override;

 private:
  [[nodiscard]] Tensor correction_loss(const RowsInContext& rows, Generator& generator);

  ConditionalEnergy* energy_;
  const ConditionalMethod* method_;
  Plan plan_;
  std::unique_ptr<Sampler> sampler_;
  StepInfo info_;
};

/// Trains the base as `settings` say. If a user's energy will follow, the checkpoint and most of
/// the time are left for that.
void train_base(TrainingRun& run, ConditionalObjective& objective, const ConditionalEnergy& energy,
                TrainerSettings settings, Summary& summary);

/// Rows on a device, to draw any number of and to watch.
struct Batches {
  std::function<RowsInContext(std::int64_t count, Generator&)> draw;
  RowsInContext training;
  RowsInContext validation;
};

/// A user's E(x, context). Its x moves by z · `axes`.
struct OwnPotential {
  std::shared_ptr<Potential> potential;
  Tensor axes;
};

/// Gives that to an energy whose base is trained, and trains it.
void train_own(TrainingRun& run, const TrainOptions& options, const ConditionalMethod& method,
               const OwnPotential& own, const Batches& batches, ConditionalEnergy& energy,
               Summary& summary);

/// Keeps a frozen energy's correction only if its log Z is good, and it clearly gains on the
/// validation `rows` of `folds`. A user's is always kept. Sets `summary`'s log Z, and gives that
/// gain.
Estimate settle_correction(ConditionalEnergy& energy, const RowsInContext& rows, const Folds& folds,
                           Summary& summary, Generator& generator);

/// For a model that has no correction: says so, if the user had asked how to train it.
void note_unused(const ConditionalMethod& method, Summary& summary);

/// Ends training: the energy is then on the CPU, and in float64.
void freeze_network(ConditionalEnergy& energy);

}  // namespace ergon
