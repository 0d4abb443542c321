#pragma once

#include "ergon/options.hpp"
#include "learning/monitor.hpp"
#include "learning/optimiser.hpp"
#include "learning/schedule.hpp"
#include "sampling/sampler.hpp"

namespace ergon {

struct TrainerSettings {
  double learning_rate = 0;
  double weight_decay = 0;
  Schedule schedule;
};

/// Follows the contrastive maximum-likelihood gradient, mean ∇θE over the data less mean ∇θE over
/// persistent chains. It keeps the weights that do best on the validation rows, and returns to
/// them when training diverges.
class Trainer {
 public:
  static constexpr std::int64_t kChains = 4096;

  /// `chains` holds `kChains` starting states. The other arguments must outlive the trainer.
  Trainer(Potential& potential, Sampler& sampler, const Monitor& monitor, Tensor rows,
          Tensor chains, const TrainerSettings& settings, Generator& generator);

  /// Leaves the potential at its best weights, and records the run in `summary`.
  void run(const ProgressCallback& progress, Summary& summary);

  /// The chains as they were at the best weights.
  [[nodiscard]] const Tensor& best_chains() const { return best_.chains; }

 private:
  struct Best {
    CurvePoint point;
    std::vector<Tensor> weights;
    Tensor chains;
  };

  /// Each returns false if training has diverged.
  bool update();
  bool validate();

  std::string roll_back();
  Tensor next_batch();

  Potential* potential_;
  Sampler* sampler_;
  const Monitor* monitor_;
  Generator* generator_;
  Tensor rows_;
  Tensor order_;  // The rows that this epoch has yet to use.
  Tensor chains_;
  Optimiser optimiser_;
  Schedule schedule_;
  double learning_rate_;
  double escape_distance_;  // A chain this far out has run away.
  std::int64_t step_ = 0;
  std::int64_t next_check_ = 0;
  std::int64_t rollbacks_ = 0;
  Best best_;
  std::vector<CurvePoint> curve_;
};

}  // namespace ergon
