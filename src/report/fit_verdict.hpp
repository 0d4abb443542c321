#pragma once

#include "report/verdict.hpp"

// The verdict on a model that `fit` made.
namespace ergon::report {

std::vector<Finding> fit_findings(const Summary& summary, const Fit& fit);

/// Sentences that each start with a space. Empty if there are none.
std::string fit_doubts(const Summary& summary, const Fit& fit);

}  // namespace ergon::report
