#pragma once

#include "core/tensor.hpp"
#include "graphical/exact/posterior.hpp"

namespace ergon {

struct RowVisit {
  std::int64_t index = 0;
  const double* row = nullptr;
};

/// Visits each row with the posterior of its missing cells. Rows that miss the same cells share
/// one.
void visit_by_pattern(const graphs::GraphicalModel& model, const Tensor& x,
                      const std::function<void(graphs::Posterior&, const RowVisit&)>& visit);

}  // namespace ergon
