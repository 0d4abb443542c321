#pragma once

#include <vector>

#include "training/serialiser.hpp"

namespace ergon {

/// AdamW, with a running average of the weights that smooths out the gradient's noise.
class Optimiser {
 public:
  /// With a `kernel_pace`, convolutions' kernels move by Muon (Jordan and others, 2024), at that
  /// many times the rate: along their momentum, with all of its singular values made about 1.
  Optimiser(std::vector<Tensor> parameters, double weight_decay, double kernel_pace = 0);

  void step(std::vector<Tensor> gradient, double learning_rate);

  /// Exchanges the parameters' values with the averages.
  void swap_averages();

  /// A copy of the parameters' values.
  [[nodiscard]] std::vector<Tensor> snapshot() const;

  /// Starts afresh from a snapshot.
  void restart(const std::vector<Tensor>& weights);

  void serialise(Serialiser& state) const;

 private:
  std::vector<Tensor> parameters_;
  std::vector<Tensor> averages_;
  std::vector<Tensor> first_moments_;
  std::vector<Tensor> second_moments_;
  Tensor steps_;
  double weight_decay_;
  double kernel_pace_;
};

}  // namespace ergon
