#include "kernels/search.hpp"

#include <algorithm>

namespace ergon::kernel {

void count_below(std::span<const double> knots, std::span<const double> values, bool or_equal,
                 std::span<std::int64_t> counts) {
  // A run of searches halve together, so that no comparison waits for another.
  constexpr std::size_t kRun = 8;
  for (std::size_t first = 0; first < values.size(); first += kRun) {
    const std::size_t size = std::min(kRun, values.size() - first);
    double own[kRun]{};
    std::int64_t found[kRun]{};
    for (std::size_t i = 0; i < size; ++i) own[i] = values[first + i];
    for (auto left = std::ssize(knots); left > 0; left /= 2) {
      const auto step = (left + 1) / 2;
      const double* const ahead = &knots[step - 1];
      for (std::size_t i = 0; i < kRun; ++i) {
        const bool stops = or_equal ? ahead[found[i]] > own[i] : ahead[found[i]] >= own[i];
        found[i] += step & (static_cast<std::int64_t>(stops) - 1);
      }
    }
    for (std::size_t i = 0; i < size; ++i) counts[first + i] = found[i];
  }
}

}  // namespace ergon::kernel
