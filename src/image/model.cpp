#include "image/model.hpp"

#include "archive/script_potential.hpp"
#include "core/limits.hpp"
#include "image/noise_model.hpp"
#include "image/plain_model.hpp"

namespace ergon {

void require_image(const Tensor& image, std::string_view name) {
  if (image.dim() != 3 || (image.size(0) != 1 && image.size(0) != 3) || image.numel() == 0)
    throw bad_input("{} must be [C, H, W] with 1 or 3 channels, but it is {}.", name,
                    c10::str(image.sizes()));
  const double top = scalar(image.abs().max());
  if (!std::isfinite(top)) throw bad_input("{} has a value that is not finite.", name);
  if (top > kBrightestPixel)
    throw bad_input(
        "{} has values up to {:g}, but images run from 0 to 1. Divide it by 255, or by its full "
        "scale.",
        name, top);
}

ImageModel::ImageModel(std::string potential_name, std::int64_t channel_count,
                       std::shared_ptr<Potential> energy)
    : name(std::move(potential_name)), channels(channel_count), potential(std::move(energy)) {
  summary.log_z.doubt = "an image prior is not normalised";
  summary.denoising.emplace();
}

std::shared_ptr<ImageModel> ImageModel::rebuild(const Archive& stored) {
  if (has_noise_levels(stored)) return NoiseModel::rebuild(stored);
  return PlainModel::rebuild(stored);
}

void ImageModel::freeze() const {
  for (const auto& parameter : potential->parameters()) parameter.set_requires_grad(false);
}

void ImageModel::require_shape(const ImageShape& shape) const {
  if (channels != 1 && shape[0] != channels)
    throw bad_input(
        "the prior is of colour images, and this one is grey. Train one on grey images.");
  if (std::min(shape[1], shape[2]) < kSmallestSide)
    throw bad_input("an image of {} by {} pixels is too small: the least is {} a side.", shape[2],
                    shape[1], kSmallestSide);
}

bool ImageModel::move_to(at::Device device) {
  potential->to(device);
  return name != kScriptPotential;
}

}  // namespace ergon
