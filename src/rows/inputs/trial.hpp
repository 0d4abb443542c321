#pragma once

#include "rows/inputs/fit.hpp"

namespace ergon {

/// Another state of a user's potential, such as that before training.
class OwnStart {
 public:
  explicit OwnStart(const std::shared_ptr<Potential>& own);
  /// Swaps its tensors' values with those that this holds.
  void exchange();

 private:
  struct Kept {
    Tensor place;
    Tensor values;
    bool is_trained = false;
  };
  std::vector<Kept> kept_;
};

/// A model, and rows that it has not learnt.
struct HeldOut {
  const Predictor* model = nullptr;
  Tensor learnt;
  Tensor judged;
  OwnStart own{nullptr};  ///< All models share a user's potential, so this holds its weights.
};

/// Joins what `work` gives for each, while its own weights are in place.
Tensor over(std::vector<HeldOut>& all, const std::function<Tensor(const HeldOut&)>& work);

/// What a predictor, and two simpler models, expected of rows that they had not learnt.
struct Trial {
  /// On the validation rows of its own folds.
  static Trial in_folds(const Predictor& model, const MemberFolds& rows);
  static Trial on(const HeldOut& held);

  void add(const Trial& more);

  Tensor x = {};
  Forecast model = {};
  Forecast linear = {};
  Forecast constant = {};
  Folds folds = {};       ///< For what its rows are worth.
  std::string rows = {};  ///< Which they are, in words.
};

/// Gives each model one kind of drift: the least that calibrates them on all of their rows. Returns
/// it.
Tensor fit_drift(std::vector<HeldOut>& all, Extrapolation::Novelty novelty);

/// Fits other models to the earlier rows, or to some of the groups, and tries them on the rest.
/// Gives `model` the drift that they needed. Nothing if the rows or the time are too few.
std::optional<Trial> try_on_new_rows(Predictor& model, const PredictorTask& task,
                                     const LabelledRows& rows, const OwnStart& start,
                                     TrainingRun& run);

/// Fills in the summary's predictions and checks.
void check_predictor(Predictor& model, const MemberFolds& rows, const Trial& trial,
                     const Deadline& deadline);

/// Whether draws of several targets go together as the rows' own do.
FitCheck check_joint_shape(const Predictor& model, const MemberFolds& rows);

}  // namespace ergon
