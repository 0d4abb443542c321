#pragma once

#include "rows/warm_start.hpp"
#include "training/run.hpp"

namespace ergon {

/// What every fit of rows starts from.
struct RowFit {
  RowFit(const Tensor& given_rows, const TrainOptions& given)
      : start(given_rows, given), run(start.options) {}

  [[nodiscard]] const TrainOptions& options() const { return start.options; }
  [[nodiscard]] Tensor rows() const { return start.rows.detach().to(at::kCPU, at::kDouble); }

  WarmStart start;
  TrainingRun run;
  std::vector<std::string> columns;
  Levels levels;
  Tensor weights;  ///< Undefined if each row counts once.
};

/// How one job fills in a model. `fit_rows` calls these in turn, and tells the user of any new
/// notices after each.
class RowPlan {
 public:
  virtual ~RowPlan() = default;

  [[nodiscard]] virtual std::shared_ptr<RowModel> model() = 0;
  /// Checks its own options, and adds them to the run's settings. Gives what else a checkpoint must
  /// agree on.
  virtual nlohmann::json settle_options() = 0;
  /// Chooses the rows and their folds, and fits the columns and the context.
  virtual void prepare() = 0;
  /// The base, and then the correction.
  virtual void train() = 0;
  /// Normalises the model, and calibrates it on rows that it has not learnt.
  virtual void calibrate() = 0;
  virtual void check() = 0;
};

/// A plan that fills in a model of this `Kind`.
template <class Kind>
class PlanFor : public RowPlan {
 public:
  PlanFor(RowFit& fit, std::shared_ptr<Potential> own)
      : fit_(&fit), run_(&fit.run), own_(std::move(own)) {}

  std::shared_ptr<RowModel> model() final { return model_; }

 protected:
  RowFit* fit_;
  TrainingRun* run_;
  std::shared_ptr<Potential> own_;
  std::shared_ptr<Kind> model_ = std::make_shared<Kind>();
  Summary* summary_ = &model_->summary;
};

// `fit` must outlive each. `own` is a user's potential, or null.
std::unique_ptr<RowPlan> plan_table(RowFit& fit, std::shared_ptr<Potential> own);
std::unique_ptr<RowPlan> plan_predictor(RowFit& fit, std::shared_ptr<Potential> own);
std::unique_ptr<RowPlan> plan_log(RowFit& fit, std::shared_ptr<Potential> own);

/// The objective that `options` name. Throws unless it and `noise` suit rows.
LossKind loss_for_rows(const TrainOptions& options);

}  // namespace ergon
