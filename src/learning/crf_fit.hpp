#pragma once

#include "learning/fit_problem.hpp"
#include "store/stored_model.hpp"

namespace ergon {

/// A conditional random field over some of a table's columns, given the others.
std::shared_ptr<StoredModel> fit_crf(FitProblem& problem, Generator& generator);

}  // namespace ergon
