#pragma once

#include "core/tensor.hpp"
#include "ergon/summary.hpp"

// What the checks of a table's model and of an image's share.
namespace ergon {

/// `excess` is above 0 for a warning, and 1 for the worst case. It orders the checks.
struct CheckResult {
  FitCheck check;
  double excess = 0;
};

/// Gives the check its `warning` if its value is clearly past `limit`.
CheckResult judge(FitCheck check, double error, double limit, double worst, std::string warning);

std::vector<FitCheck> worst_first(std::vector<CheckResult> results);

double error_of_share(double share, std::int64_t count);

/// How many more of the samples than of the held-out examples lie very near a training one. Both
/// tensors are distances to the nearest. `noun` says what the examples are, such as "rows".
CheckResult check_copying(const Tensor& held_out, const Tensor& draws, std::string_view noun);

}  // namespace ergon
