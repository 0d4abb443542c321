#pragma once

#include "ergon/model.hpp"
#include "sampling/target.hpp"

namespace ergon {

/// A continuous model of rows, in latent coordinates z where it is about round.
struct RowPrior {
  /// `model` must outlive this. Throws if it has a categorical column.
  RowPrior(const Model& model, std::int64_t count, Generator& generator);

  std::shared_ptr<Target> target;        ///< The density of z, in float64.
  std::shared_ptr<Target> quick_target;  ///< The same, but it may compute in float32.
  AutogradTarget::Function decode;
  AutogradTarget::Function energy_offset;  ///< Of x: what its energy has more than z's.
  std::shared_ptr<Density> proposal;       ///< For jumps between modes, if there can be several.
  Tensor draws;                            ///< `count` of z.
};

}  // namespace ergon
