#pragma once

#include "columns/transform_choice.hpp"
#include "training/checkpoint.hpp"
#include "training/folds.hpp"

// Checkpoints of formats 1 and 2. They hold no preparation of their rows, so a run that resumes one
// must find the same again from the seed.
namespace ergon {

/// A run goes on as it began, though defaults may have changed since its format version.
TrainOptions with_earlier_defaults(const Checkpoint& checkpoint, TrainOptions options);

/// Likewise the columns that it read. None unless `options` resume such a run.
std::vector<std::string> earlier_columns(const TrainOptions& options);

/// The rows of a run of format 1, chosen and spread out just as they were then.
struct Version1Rows {
  Version1Rows(const Tensor& x, Generator& generator);

  std::vector<Transform> transforms;
  Folds split;
  Tensor validation;
  Tensor training;
};

/// A predictor that did so has no slopes, no linear start and no features for repeated values.
inline bool began_before_format_3(const Checkpoint& checkpoint) {
  return checkpoint.began_at() < 3;
}

}  // namespace ergon
