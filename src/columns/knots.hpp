#pragma once

#include "columns/profile.hpp"
#include "columns/transform.hpp"

namespace ergon {

struct KnotChoice {
  bool widens_common_values = true;
  bool bends_edges = true;
};

/// Fits the transform's piecewise-linear map to its training values, less any heaps. The map is the
/// column's own table of energies, since its slope is a factor of the density. It widens each value
/// that is far commoner than its neighbours to its share of the rows, closes vast gaps, and draws a
/// bound that the data presses against out into a tail. Elsewhere it changes little, so that
/// columns that are linear in each other stay so.
void fit_knots(Transform& transform, const std::vector<Tally>& tallies, const KnotChoice& choice);

}  // namespace ergon
