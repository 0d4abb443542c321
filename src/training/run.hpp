#pragma once

#include "training/checkpoint.hpp"
#include "training/potential_objective.hpp"

namespace ergon {

/// How a potential is trained, with everything that the options left open decided.
struct TrainingMethod {
  static constexpr std::int64_t kChainBatches = 16;

  LossKind loss;
  LossSettings loss_settings;  ///< Its batch is over all ranks.
  std::string sampler;
  SamplerSettings sampler_settings;
  double learning_rate = 0;

  /// Batches of persistent chains take turns. A ladder mixes only the chains that it is
  /// given, so under tempering they all move at every update.
  [[nodiscard]] std::int64_t chain_batches() const {
    return sampler == kTempered ? 1 : kChainBatches;
  }

  /// As a model file records them.
  [[nodiscard]] nlohmann::json settings() const;
};

/// What training a potential takes, whatever its data: the clock, the ranks, the device, the random
/// numbers, progress and the checkpoint.
class TrainingRun {
 public:
  explicit TrainingRun(const TrainOptions& options);
  TrainingRun(const TrainingRun&) = delete;
  TrainingRun& operator=(const TrainingRun&) = delete;

  /// This rank's own stream, on the device.
  Generator& local_generator();

  /// As `Trainer::run`, with the checkpoint. The run sets the rate, the deadline and the ranks in
  /// `plan`. `chains` are this rank's.
  Tensor train(Examples& examples, const TrainingMethod& method, Sampler& sampler,
               const Tensor& chains, TrainerSettings plan, Summary& summary);

  /// The same for any objective, which must outlive any `fall_back`. `plan` has the rate.
  Tensor train(Objective& objective, TrainerSettings plan, Summary& summary);

  /// After `train`, as `Trainer::fall_back`.
  std::optional<Tensor> fall_back(Summary& summary, bool to_start = false) {
    return trainer_->fall_back(summary, to_start);
  }

  Deadline deadline;
  Ranks ranks;
  at::Device device;
  Generator generator;  ///< The same on every rank.
  ProgressReporter reporter;
  Checkpoint checkpoint;
  nlohmann::json settings;  ///< For the model file. A family adds its own.

 private:
  std::optional<FullPrecision> precision_ = precision_on(device);
  Generator local_generator_;
  std::unique_ptr<PotentialObjective> objective_;
  std::unique_ptr<Trainer> trainer_;
};

}  // namespace ergon
