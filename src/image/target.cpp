#include "image/target.hpp"

#include <ATen/Parallel.h>
#include "core/device.hpp"
#include "models/filter_bank.hpp"

namespace ergon {
namespace {

constexpr auto kMargin = static_cast<std::int64_t>(kernel::kFilterSide - 1);
constexpr std::int64_t kBandRows = 32;
constexpr std::int64_t kAutogradValues = 1 << 18;  // In one block of small images.

class FilterTarget final : public Target {
 public:
  FilterTarget(const FilterBank& bank, const ImageShape& shape, double scale)
      : filters_(bank.filters.contiguous()),
        pools_(bank.pools),
        weights_(bank.weights * scale),
        shape_(shape) {}

  [[nodiscard]] Tensor energy(const Tensor& x) const override { return evaluate(x).energy; }

  [[nodiscard]] Evaluation evaluate(const Tensor& x) const override {
    const auto images = as_images(x.detach(), shape_);
    const std::vector padding(4, kMargin / 2);
    const auto padded = at::replication_pad2d(images, padding);
    const auto size = padded.size(2) * padded.size(3);
    const auto pixels =
        at::constant_pad_nd(padded.flatten(2), {0, static_cast<std::int64_t>(kernel::kRunLength)})
            .contiguous();
    const auto gradient = at::zeros_like(pixels);
    const auto energies = add_bands(pixels, gradient);
    return {.energy = energies.view({x.size(0), -1}).sum(1).to(at::kFloat),
            .gradient = at::replication_pad2d_backward(
                            gradient.slice(2, 0, size).reshape(padded.sizes()), images, padding)
                            .view(x.sizes())};
  }

 private:
  [[nodiscard]] Tensor add_bands(const Tensor& pixels, const Tensor& gradient) const {
    const kernel::Filters filters{
        .taps = filters_.const_data_ptr<float>(),
        .pools = pools_.defined() ? pools_.const_data_ptr<float>() : nullptr,
        .weights = weights_.const_data_ptr<float>(),
        .count = static_cast<std::size_t>(filters_.size(0)),
        .experts = static_cast<std::size_t>(weights_.size(0)),
        .channels = static_cast<std::size_t>(shape_[0])};
    const auto bands = (shape_[1] + kBandRows - 1) / kBandRows;
    auto energies = at::empty({pixels.size(0) * bands}, at::kDouble);
    // Neighbouring bands add to the same pixels, so the even ones go first.
    for (const std::int64_t parity : {0, 1}) {
      at::parallel_for(0, energies.numel(), 1, [&](std::int64_t first, std::int64_t end) {
        for (auto task = first; task < end; ++task) {
          if (task % bands % 2 != parity) continue;
          const auto row = task % bands * kBandRows;
          const auto start = task / bands * pixels.stride(0) + row * (shape_[2] + kMargin);
          values_of(energies)[task] = kernel::add_band(
              filters, {.pixels = &values_of<float>(pixels)[start],
                        .gradient = &values_of<float>(gradient)[start],
                        .rows = static_cast<std::size_t>(std::min(kBandRows, shape_[1] - row)),
                        .width = static_cast<std::size_t>(shape_[2]),
                        .plane = static_cast<std::size_t>(pixels.size(2))});
        }
      });
    }
    return energies;
  }

  Tensor filters_;
  Tensor pools_;
  Tensor weights_;
  ImageShape shape_;
};

}  // namespace

std::unique_ptr<Target> make_image_target(Potential& potential, const ImageShape& shape,
                                          double scale) {
  if (const auto* fusable = dynamic_cast<const FieldOfExperts*>(&potential);
      fusable != nullptr && device_of(potential).is_cpu()) {
    const at::NoGradGuard no_grad;
    return std::make_unique<FilterTarget>(fusable->filter_bank(), shape, scale);
  }
  return std::make_unique<AutogradTarget>(
      [&potential, shape, scale](const Tensor& x) {
        return scale * potential.forward(as_images(x, shape)).view({x.size(0), -1}).sum(1);
      },
      1 + kAutogradValues / (shape[0] * shape[1] * shape[2]), device_of(potential));
}

}  // namespace ergon
