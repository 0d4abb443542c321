#pragma once

#include "core/deadline.hpp"
#include "training/objective.hpp"
#include "training/optimiser.hpp"
#include "training/progress_reporter.hpp"
#include "training/schedule.hpp"

namespace ergon {

struct TrainerSettings {
  double learning_rate = 0;
  double weight_decay = 0;
  Schedule schedule;
  Deadline deadline = {};   ///< For the whole run: training leaves time for what follows it.
  bool keeps_last = false;  ///< For an objective whose metrics only guard against divergence.
  Ranks ranks = {};
  std::string_view stage = "training";
  /// Later weights replace the best unless their validation metric is lower by this much.
  double tolerated_fall = 0;
  bool reports_metric = true;  ///< Whether progress shows it, as the validation likelihood.
  /// What follows training, such as diagnostics, log Z and saving, takes as long as so many
  /// updates.
  double finishing_steps = 300;
  double kernel_pace = 0;  ///< As in `Optimiser`.
};

/// Descends an objective's stochastic gradient. It keeps the weights that do best on the validation
/// rows, and returns to them when training diverges.
class Trainer {
 public:
  /// `objective` must outlive the trainer. `generator` is this rank's own.
  Trainer(Objective& objective, const TrainerSettings& settings, Generator generator);

  /// Trains until the schedule ends or a hook stops it. Leaves the parameters at the best weights,
  /// records the run in `summary`, and returns the chains as they were at those weights.
  Tensor run(Summary& summary, const std::vector<TrainingHook*>& hooks);

  /// After `run`, for when those weights cannot be normalised: goes back to the best ones whose
  /// log Z was plain during training, or to the first, if they are others. Returns their chains.
  std::optional<Tensor> fall_back(Summary& summary, bool to_start);

  void serialise(Serialiser& state);

 private:
  struct Best {
    CurvePoint point;
    std::vector<Tensor> weights;
    ChainSnapshot chains;

    void serialise(const std::string& name, Serialiser& state);
  };

  [[nodiscard]] bool is_done() const;
  /// One update, and a check on the validation rows if one is due.
  Progress advance();
  Tensor finish(Summary& summary);

  /// Each returns false if training has diverged.
  bool update();
  bool validate();

  void roll_back();
  void plan_for_deadline();

  Objective* objective_;
  TrainerSettings settings_;
  Generator generator_;
  Optimiser optimiser_;
  std::int64_t step_ = 0;
  std::int64_t next_check_ = 0;
  Best first_;
  Best best_;
  Best best_normalisable_;
  std::vector<CurvePoint> curve_;
  std::vector<std::string> rollbacks_;
  std::optional<std::pair<double, double>> energies_;  // At the latest check.

  double started_ = 0;
  std::int64_t timed_steps_ = 0;
};

}  // namespace ergon
