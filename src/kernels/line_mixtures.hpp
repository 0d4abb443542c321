#pragma once

#include <cstddef>
#include <span>

// Mixtures of normal densities on a line, one for each row, in float64.
namespace ergon::kernel {

struct LineMixtures {
  std::size_t components = 0;
  // Each is `[N, K]`.
  std::span<const double> weights;
  std::span<const double> means;
  std::span<const double> scales;
};

/// Turns each of `[N, Q]` values into its row's probability below it.
void to_ranks(const LineMixtures& mixtures, std::span<double> values);

/// The inverse, by so many `halvings` from `reach` deviations either side of the components.
void from_ranks(const LineMixtures& mixtures, double reach, std::size_t halvings,
                std::span<double> values);

}  // namespace ergon::kernel
