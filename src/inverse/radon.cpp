#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>

#include <numbers>

#include "inverse/operators.hpp"

namespace ergon {
namespace {

/// Planes go through together, since they share each ray's weights.
constexpr std::int64_t kTogether = 4;
using Four [[gnu::vector_size(kTogether * sizeof(float))]] = float;

/// One axis of a ray, at `first` + `slope` · step.
struct Line {
  float first;
  float slope;

  [[nodiscard]] float at(int step) const { return first + slope * static_cast<float>(step); }

  /// Narrows the steps to those that lie from 0 up to `end`.
  void clip(float end, std::array<int, 2>& steps) const {
    const auto is_inside = [&](int step) { return at(step) >= 0 && at(step) < end; };
    while (steps[0] < steps[1] && !is_inside(steps[0])) ++steps[0];
    while (steps[0] < steps[1] && !is_inside(steps[1] - 1)) --steps[1];
  }
};

/// Rays through an image that has a border of zeros, sampled at unit steps.
struct Rays {
  std::int64_t height;
  std::int64_t width;
  std::int64_t views;
  std::int64_t detectors;

  /// Adds the image along a ray to its `sum`, or if `kIsAdjoint` the other way round.
  template <bool kIsAdjoint>
  void follow(const Line& column, const Line& row, std::span<Four> image, Four& sum) const {
    std::array steps{0, static_cast<int>(detectors)};
    column.clip(static_cast<float>(width + 1), steps);
    row.clip(static_cast<float>(height + 1), steps);
    const auto stride = width + 2;
    auto total = sum;
    for (int step = steps[0]; step < steps[1]; ++step) {
      const auto left = static_cast<int>(column.at(step));
      const auto top = static_cast<int>(row.at(step));
      const float across = column.at(step) - static_cast<float>(left);
      const float down = row.at(step) - static_cast<float>(top);
      const auto upper = image.subspan(top * stride + left);
      const auto lower = upper.subspan(stride);
      if constexpr (kIsAdjoint) {
        const auto right = across * total;
        const auto rest = total - right;
        upper[0] += rest - down * rest;
        upper[1] += right - down * right;
        lower[0] += down * rest;
        lower[1] += down * right;
      } else {
        const auto above = upper[0] + across * (upper[1] - upper[0]);
        total += above + down * (lower[0] + across * (lower[1] - lower[0]) - above);
      }
    }
    sum = total;
  }

  template <bool kIsAdjoint>
  void follow_all(std::span<Four> image, std::span<Four> sums) const {
    const auto centre = [](std::int64_t size) { return std::floor(static_cast<float>(size) / 2); };
    for (std::int64_t view = 0; view < views; ++view) {
      const double angle =
          std::numbers::pi * static_cast<double>(view) / static_cast<double>(views);
      const auto cosine = static_cast<float>(std::cos(angle));
      const auto sine = static_cast<float>(std::sin(angle));
      for (std::int64_t detector = 0; detector < detectors; ++detector) {
        const float offset = static_cast<float>(detector) - centre(detectors);
        follow<kIsAdjoint>(
            {.first = cosine * offset - sine * centre(detectors) + centre(width) + 1,
             .slope = sine},
            {.first = -sine * offset - cosine * centre(detectors) + centre(height) + 1,
             .slope = cosine},
            image, sums[detector * views + view]);
      }
    }
  }

  /// From `[planes, H + 2, W + 2]` to `[planes, detectors, views]`, or back.
  template <bool kIsAdjoint>
  [[nodiscard]] Tensor apply(const Tensor& planes) const {
    const auto count = planes.size(0);
    const auto from =
        at::constant_pad_nd(planes.flatten(1).to(at::kFloat), {0, 0, 0, -count & (kTogether - 1)})
            .unflatten(0, {-1, kTogether})
            .mT()
            .contiguous();
    const auto rows = kIsAdjoint ? height + 2 : detectors;
    const auto to =
        from.new_zeros({from.size(0), rows * (kIsAdjoint ? width + 2 : views), kTogether});
    at::parallel_for(0, from.size(0), 1, [&](std::int64_t first, std::int64_t end) {
      for (auto i = first; i < end; ++i) {
        const auto block_of = [i](const Tensor& all) {
          return std::span(static_cast<Four*>(all[i].data_ptr()), all.size(1));
        };
        follow_all<kIsAdjoint>(block_of(kIsAdjoint ? to : from), block_of(kIsAdjoint ? from : to));
      }
    });
    return to.mT().flatten(0, 1).slice(0, 0, count).unflatten(1, {rows, -1}).to(planes.dtype());
  }
};

// LibTorch's own interpolation takes several times as long, and stores every sample's place.
struct Projection : torch::autograd::Function<Projection> {
  static Tensor forward(torch::autograd::AutogradContext* context, const Tensor& bordered,
                        const Rays& rays) {
    context->saved_data["sizes"] = std::vector{rays.height, rays.width};
    return rays.apply<false>(bordered);
  }

  static std::vector<Tensor> backward(torch::autograd::AutogradContext* context,
                                      const std::vector<Tensor>& slopes) {
    const auto sizes = context->saved_data["sizes"].toIntVector();
    const Rays rays{.height = sizes[0],
                    .width = sizes[1],
                    .views = slopes[0].size(2),
                    .detectors = slopes[0].size(1)};
    return {rays.apply<true>(slopes[0]), Tensor()};
  }
};

}  // namespace

Operator make_radon(std::int64_t views, std::int64_t detectors) {
  return [=](const Tensor& x) {
    const Rays rays{
        .height = x.size(2), .width = x.size(3), .views = views, .detectors = detectors};
    return Projection::apply(at::constant_pad_nd(x.flatten(0, 1), {1, 1, 1, 1}), rays)
        .unflatten(0, {x.size(0), -1});
  };
}

}  // namespace ergon
