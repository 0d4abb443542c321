#pragma once

#include "core/deadline.hpp"
#include "ergon/options.hpp"
#include "learning/batches.hpp"
#include "learning/monitor.hpp"
#include "learning/optimiser.hpp"
#include "learning/schedule.hpp"
#include "sampling/sampler.hpp"

namespace ergon {

struct TrainerSettings {
  double learning_rate = 0;
  double weight_decay = 0;
  Schedule schedule;
  Deadline deadline;  ///< For the whole run: training leaves time for what follows it.
};

/// Follows the contrastive maximum-likelihood gradient, mean ∇θE over the data less mean ∇θE over
/// persistent chains. It keeps the weights that do best on the validation rows, and returns to
/// them when training diverges.
class Trainer {
 public:
  static constexpr std::int64_t kChains = 4096;

  /// `chains` holds `kChains` starting states. References must outlive the trainer.
  Trainer(Potential& potential, Sampler& sampler, Monitor monitor, Batches batches, Tensor chains,
          const TrainerSettings& settings, Generator& generator);

  [[nodiscard]] bool is_done() const;

  /// One update, and a check on the validation rows if one is due.
  Progress advance();

  /// Leaves the potential at its best weights, and records the run in `summary`. Returns the
  /// chains as they were at those weights.
  Tensor finish(Summary& summary);

  /// After `finish`, for when those weights cannot be normalised: goes back to the best ones whose
  /// log Z was plain during training, if they are others. Returns their chains.
  std::optional<Tensor> retreat(Summary& summary);

  void exchange(State& state);

 private:
  struct Best {
    CurvePoint point;
    std::vector<Tensor> weights;
    Tensor chains;
    std::vector<double> tuning;

    void exchange(const std::string& name, State& state);
  };

  /// Each returns false if training has diverged.
  bool update();
  bool validate();

  void roll_back();
  void plan_for_deadline();

  Potential* potential_;
  Sampler* sampler_;
  Generator* generator_;
  Monitor monitor_;
  Batches batches_;
  Tensor chains_;
  Optimiser optimiser_;
  Schedule schedule_;
  double learning_rate_;
  double escape_distance_;  // A chain this far out has run away.
  std::int64_t step_ = 0;
  std::int64_t next_check_ = 0;
  Best best_;
  Best surest_;
  std::vector<CurvePoint> curve_;
  std::vector<std::string> rollbacks_;
  Acceptance acceptance_;
  Deadline deadline_;
  double started_ = 0;
  std::int64_t timed_steps_ = 0;
};

}  // namespace ergon
