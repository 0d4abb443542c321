#pragma once

#include "rows/inputs/target_map.hpp"

// The likeliest targets. Each can be traced.
namespace ergon {

/// Gives the densities of the rows at some places.
using RowsAt = std::function<ConditionalEnergy::Given(const Tensor&)>;

/// `[N, T]` valid cells: the likeliest of some fixed draws of the base and of the `[N, T]` cells to
/// `start` from, after steps up the density's gradient. The rows need no log Z without slots.
Tensor modes_of(const ConditionalEnergy& energy, const TargetMap& targets,
                ConditionalEnergy::Given rows, const Tensor& start);

/// `[N, T]` means, but the mode in each row whose mean could hardly occur, as between two modes.
Tensor possible_points(const ConditionalEnergy& energy, const TargetMap& targets,
                       const ConditionalEnergy::Given& rows, const Tensor& means,
                       const RowsAt& rows_at);

}  // namespace ergon
