#pragma once

#include <memory>

#include "ergon/model.hpp"
#include "ergon/options.hpp"

namespace ergon {

class Potential;

struct TrainResult {
  Model model;
  Summary summary;  ///< A copy of the model's.
};

/// Fits a normalised density to `[N, D]` rows, where NaN is a missing cell. The same rows, options
/// and LibTorch thread count give the same weights.
[[nodiscard]] TrainResult train(const at::Tensor& rows, const TrainOptions& options = {});

/// The same with a potential of your own, in place of `options.potential`. It sees rows in the
/// data's own units, unless a plain table has `preprocess` or `over_base`, and exp(−E) must be
/// integrable. It runs in eval mode, and only its parameters may change. The model takes it over
/// and freezes it in float64, so each call needs a new one.
[[nodiscard]] TrainResult train(const at::Tensor& rows, std::shared_ptr<Potential> potential,
                                const TrainOptions& options = {});

}  // namespace ergon
