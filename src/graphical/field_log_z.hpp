#pragma once

#include "core/tensor.hpp"
#include "graphical/exact/elimination.hpp"
#include "graphical/exact/graphical_model.hpp"

namespace ergon {

/// A field's log Z: exact if the tree width allows, and otherwise by annealing from the data's
/// one-way `margins`, checked by annealing back from the data's `rows`. A field that is too wide
/// for exact draws also gets its pool.
LogZ normalise_field(graphs::GraphicalModel& model, const graphs::Elimination& plan,
                     const graphs::Tables& margins, const Tensor& rows, Generator& generator);

}  // namespace ergon
