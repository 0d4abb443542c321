#pragma once

#include <cstdint>
#include <span>

namespace ergon::kernel {

/// Each has an entry for each feature, as in `InputMap`.
struct Ramps {
  std::span<const std::int64_t> parts;
  const double* starts = nullptr;
  const double* slopes = nullptr;
  const double* heights = nullptr;
  const double* means = nullptr;
  const double* blanks = nullptr;
};

/// From rows of `width` parts to rows of features.
void ramp_features(const Ramps& ramps, std::span<const double> rows, std::size_t width,
                   double* features);

}  // namespace ergon::kernel
