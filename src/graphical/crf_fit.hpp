#pragma once

#include "archive/row_model.hpp"
#include "graphical/fit_problem.hpp"

namespace ergon {

/// A conditional random field over some of a table's columns, given the others.
std::shared_ptr<RowModel> fit_crf(FitProblem& problem, Generator& generator);

}  // namespace ergon
