#pragma once

#include "rows/conditional_training.hpp"
#include "rows/inputs/arrangement.hpp"
#include "rows/inputs/member_folds.hpp"
#include "training/run.hpp"

namespace ergon {

/// Rows that have a target, in the order of the file.
struct LabelledRows {
  Tensor x;
  Tensor groups = {};  ///< `[N]`, if they come in groups.

  [[nodiscard]] LabelledRows where(const Tensor& is_kept) const {
    return {.x = x.index({is_kept}), .groups = groups.defined() ? groups.index({is_kept}) : groups};
  }
};

/// What stays the same, whichever of the rows a predictor is fitted to.
struct PredictorTask {
  TrainOptions options;
  ConditionalMethod method;
  std::shared_ptr<Potential> own;
  std::vector<ColumnSpec> columns = {};
  Arrangement arrangement = {};

  /// Whether the folds keep groups together, since the model cannot know a group by its name.
  [[nodiscard]] bool folds_groups() const {
    return !arrangement.group_name.empty() &&
           (arrangement.group_input < 0 || columns[arrangement.group_input].levels == 0);
  }
  [[nodiscard]] MemberFolds deal(const LabelledRows& rows, TrainingRun& run) const;
  /// Also thins rows that would then take too much memory.
  void fit_context(Predictor& model, MemberFolds& rows, TrainingRun& run) const;
};

/// Gives a model that has its maps its network, and records the run, the gain and log Z.
void train_networks(TrainingRun& run, const PredictorTask& task, const MemberFolds& rows,
                    Predictor& model);

/// For a model that has its network, with no drift yet. `x` are its rows, in random order.
void fit_extrapolation(Predictor& model, const PredictorTask& task, const Tensor& x);

/// `[N, D]`: 1 where a target's coordinate is within its 90% interval, and NaN where it has none.
Tensor coverages(const Predictor& model, const Tensor& x, const Tensor& log_shares = {});

/// Ridge or logistic regression on the rows `learnt`, for those `judged`. Without `uses_inputs`, it
/// is the mean or the levels' shares.
Forecast linear_forecast(const Predictor& model, const Tensor& learnt, const Tensor& judged,
                         bool uses_inputs);

}  // namespace ergon
