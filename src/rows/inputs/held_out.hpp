#pragma once

#include "rows/inputs/fit.hpp"

namespace ergon {

/// Another state of a user's potential, such as that before training.
class OwnStart {
 public:
  explicit OwnStart(const std::shared_ptr<Potential>& own);
  /// Swaps its tensors' values with those that this holds.
  void exchange();

 private:
  struct Kept {
    Tensor place;
    Tensor values;
    bool is_trained = false;
  };
  std::vector<Kept> kept_;
};

/// A model, and rows that it has not learnt.
struct HeldOut {
  const Predictor* model = nullptr;
  Tensor learnt;
  Tensor judged;
  OwnStart own{nullptr};  ///< All models share a user's potential, so this holds its weights.
};

/// Joins what `work` gives for each, while its own weights are in place.
Tensor over(std::vector<HeldOut>& all, const std::function<Tensor(const HeldOut&)>& work);

/// Gives each model one kind of drift: the least that calibrates them on all of their rows. Returns
/// it.
Tensor fit_drift(std::vector<HeldOut>& all, Extrapolation::Novelty novelty);

}  // namespace ergon
