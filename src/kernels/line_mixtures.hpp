#pragma once

#include <cstddef>
#include <span>

// Mixtures of normal densities on a line, in float64. Each array has the lines last.
namespace ergon::kernel {

struct LineMixtures {
  std::size_t components = 0;
  std::size_t lines = 0;
  // Each is `[components, lines]`.
  const double* weights = nullptr;
  const double* means = nullptr;
  const double* scales = nullptr;
};

/// Turns each of `[Q, lines]` values into its line's probability below it.
void to_ranks(const LineMixtures& mixtures, std::span<double> values);

/// The inverse, within `reach` deviations either side of the components. It is as close as so many
/// `halvings` of that range would come.
void from_ranks(const LineMixtures& mixtures, double reach, std::size_t halvings,
                std::span<double> values);

/// The steps from a place on the line to a valid cell, in their order.
struct CellMap {
  double shift = 0;
  double scale = 1;
  bool bends = false;  ///< By sinh.
  double centre = 0;
  double width = 1;
  // Of a piecewise-linear map from heights to knots. The first height is never compared.
  std::span<const double> heights;
  std::span<const double> knots;
  std::span<const double> slopes;  ///< Of height in knot.
  double least = 0;
  double most = 0;
  double origin = 0;
  double grid = 0;      ///< Or 0, for none.
  double decimals = 0;  ///< As a power of ten; or 0.
  double low = 0;
  double high = 0;
};

/// Each line's mean cell, as the mean over each component's standard `nodes`, which are symmetric
/// about 0.
void mean_cells(const LineMixtures& mixtures, std::span<const double> nodes, const CellMap& map,
                double* means);

}  // namespace ergon::kernel
