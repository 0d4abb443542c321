#pragma once

#include <cstddef>

// A field of Student-t experts over pooled responses, with its gradient. A padded plane is taken as
// one long row, so that no vector is wasted at the ends of short ones.
namespace ergon::kernel {

inline constexpr std::size_t kFilterSide = 7;
inline constexpr std::size_t kFiltersInBlock =
    8;  ///< Divides the counts of filters and of experts.
inline constexpr std::size_t kRunLength =
    128;  ///< A band reads, and adds zeros, this far past its end.

struct Filters {
  const float* taps = nullptr;     ///< `[count, channels, side, side]`
  const float* pools = nullptr;    ///< `[experts, count]`, or null for one filter to each expert.
  const float* weights = nullptr;  ///< `[experts]`
  std::size_t count = 0;
  std::size_t experts = 0;
  std::size_t channels = 0;
};

/// Some rows of responses. Its pixels are `kFilterSide` − 1 more each way.
struct Band {
  const float* pixels = nullptr;
  float* gradient = nullptr;  ///< Laid out like the pixels.
  std::size_t rows = 0;
  std::size_t width = 0;
  std::size_t plane = 0;  ///< From one channel to the next.
};

/// Gives the band's energy, and adds to its gradient.
double add_band(const Filters& filters, const Band& band);

}  // namespace ergon::kernel
