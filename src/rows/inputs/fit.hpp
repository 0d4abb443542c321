#pragma once

#include "rows/conditional_training.hpp"
#include "rows/inputs/member_folds.hpp"
#include "rows/inputs/model.hpp"
#include "training/run.hpp"

namespace ergon {

/// Gives a model that has its maps its network, and records the run, the gain and log Z.
void train_networks(TrainingRun& run, const TrainOptions& options, const ConditionalMethod& method,
                    const MemberFolds& rows, Predictor& model);

/// Ridge or logistic regression, for each half of the validation rows from the other rows. Without
/// `uses_inputs`, it is the mean or the levels' shares.
Forecast linear_forecast(const Predictor& model, const MemberFolds& rows, bool uses_inputs);

/// Fills in the summary's predictions and checks.
void check_predictor(Predictor& model, const MemberFolds& rows, const Deadline& deadline);

}  // namespace ergon
