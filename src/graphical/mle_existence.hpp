#pragma once

#include "core/tensor.hpp"
#include "graphical/exact/factor_graph.hpp"

namespace ergon {

/// A cell that the likelihood drives towards a probability of zero.
struct VanishingCell {
  std::vector<double> levels;  ///< None if the model is too large to tell whether there is one.
  bool is_certain = true;      ///< If not, the table was too large to try every cell.
};

/// A log-linear model has no MLE if and only if some function in its span is zero on every row,
/// and nowhere negative but somewhere positive (Haberman, 1974). The counts play no part.
/// This looks for one, given the model's terms and `[N, variables]` rows of positive weight. It
/// gives nothing if the MLE exists.
std::optional<VanishingCell> find_vanishing_cell(const graphs::FactorGraph& terms,
                                                 const Tensor& rows);

}  // namespace ergon
