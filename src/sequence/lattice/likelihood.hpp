#pragma once

#include "sequence/lattice/terms.hpp"

namespace ergon::chains {

/// The weighted −log-likelihood of a corpus. Each thread takes a fixed share of it, so the result
/// depends on the thread count alone.
class Likelihood {
 public:
  /// Both must outlive this. The weights' values may change.
  Likelihood(const Corpus& corpus, const Weights& weights);

  /// Also writes the gradient for each feature.
  double loss(std::span<double> gradient);

 private:
  const Corpus* corpus_;
  const Weights* weights_;
  std::vector<std::size_t> cuts_;
  std::vector<Terms> terms_;  // Of as many of the first sequences as are worth their memory.
  std::vector<Doubles> gradients_;
};

}  // namespace ergon::chains
