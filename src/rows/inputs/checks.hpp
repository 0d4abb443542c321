#pragma once

#include "rows/inputs/trial.hpp"

namespace ergon {

/// Fills in the summary's predictions and checks.
void check_predictor(Predictor& model, const MemberFolds& rows, const Trial& trial,
                     const Deadline& deadline);

/// Whether draws of several targets go together as the rows' own do.
FitCheck check_joint_shape(const Predictor& model, const MemberFolds& rows);

}  // namespace ergon
