#pragma once

#include "graphical/fit_problem.hpp"

namespace ergon {

/// A Markov random field over categorical columns.
Fitted fit_field(FitProblem& problem, Generator& generator);

}  // namespace ergon
