#include "columns/pixels.hpp"

#include <fmt/format.h>

#include "core/limits.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kOtherColumns = 2;
constexpr std::int64_t kLookedAt = 500;
constexpr double kLeastLikeness = 0.3;  // A correlation.

}  // namespace

Notices notice_pixels(const Tensor& x) {
  const auto some = x.slice(0, 0, kLookedAt).to(at::kDouble);
  const auto offsets = (some - some.nanmean(0)).nan_to_num(0, 0, 0);
  const auto likeness = [&](std::int64_t lag) {
    return scalar((offsets.slice(1, lag) * offsets.slice(1, 0, -lag)).sum() /
                  offsets.square().sum());
  };
  for (const std::int64_t channels : {1, 3}) {
    const auto side = static_cast<std::int64_t>(std::sqrt(x.size(1) / channels));
    if (side < kSmallestSide || x.size(1) - channels * side * side > kOtherColumns) continue;
    for (const auto step : {std::int64_t{1}, channels}) {
      // The pixel below is nearer than the one half a row on, which no spectrum or series would
      // show.
      const double below = likeness(side * step);
      const bool is_image = below > kLeastLikeness && below > likeness(side / 2 * step) + 0.1;
      if (!is_image) continue;
      auto shape = fmt::format("{0}, {0}", side);
      if (channels == 3) shape.insert(step == 1 ? 0 : shape.size(), step == 1 ? "3, " : ", 3");
      return {{"looks_like_pixels",
               fmt::format("These columns look like the pixels of {0} by {0} images, and a table's "
                           "model is poor at those. Save them as .npy of the shape (N, {1}), as "
                           "uint8 or from 0 to 1, and train on that. Any classes go in `labels`.",
                           side, shape)}};
    }
  }
  return {};
}

}  // namespace ergon
