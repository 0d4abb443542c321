#pragma once

#include "core/tensor.hpp"
#include "ergon/model.hpp"

namespace ergon::report {

/// The model over two columns, with the others fixed. Positions run from 0 to 1 across the frame.
struct Slice {
  Tensor energies;  ///< `[side, side]` above the lowest, by row of the picture from the bottom.
  Tensor scores;    ///< `[side, side, 2]` on a coarser grid.
  Tensor frames;    ///< `[frames, chains, 2]` MALA chains that start on a grid.
};

/// `anchor` is a `[D]` row. `pair` has two column indices, and `low` and `high` their frame.
Slice map_slice(const Model& model, const Tensor& anchor, const Tensor& pair, const Tensor& low,
                const Tensor& high, Generator& generator);

}  // namespace ergon::report
