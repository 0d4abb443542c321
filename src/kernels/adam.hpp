#pragma once

#include <span>

namespace ergon::kernel {

/// AdamW with clipping, and a running average of the weights. The arrays are as long as `weights`.
struct AdamStep {
  std::span<float> weights;
  float* gradient = nullptr;  ///< A sum over `rows`. It is left at zero.
  float* means = nullptr;
  float* squares = nullptr;
  float* average = nullptr;
  std::size_t rows = 1;
  std::size_t step = 1;
  float rate = 0;
  float decay = 0;
  /// Each of so many first rows of `kUnits` weights also loses this much length for each unit of
  /// `rate`: a group lasso, which silences the inputs that say nothing.
  std::size_t inputs = 0;
  float lasso = 0;
  float averaging = 1;  ///< The new weights' share.
};
void take_step(const AdamStep& step);

}  // namespace ergon::kernel
