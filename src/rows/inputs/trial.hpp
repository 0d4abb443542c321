#pragma once

#include "rows/inputs/held_out.hpp"

namespace ergon {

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
  Folds folds = {};  ///< For the error of a mean. A group's rows stand together, as a stretch's do.
  double worth = 1;  ///< Of a row, in independent ones, at the worst.
  bool is_later = false;
  std::string rows = {};  ///< Which they are, in words.
};

/// Fits other models to the earlier rows, or to some of the groups, and tries them on the rest.
/// Gives `model` the drift that they needed. Nothing if the rows or the time are too few.
std::optional<Trial> try_on_new_rows(Predictor& model, const PredictorTask& task,
                                     const LabelledRows& rows, const OwnStart& start,
                                     TrainingRun& run);

}  // namespace ergon
