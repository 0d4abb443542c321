#include "image/image_set.hpp"

#include "training/checks.hpp"

namespace ergon {
namespace {

constexpr std::size_t kMostHeldOut = 1000;

}  // namespace

ImageSet::ImageSet(std::span<const Tensor> images, std::int64_t crop, bool may_shrink,
                   Generator& generator) {
  if (images.empty()) throw bad_input("there are no images. Add the data.");
  std::vector<std::int64_t> sides;
  for (const auto& image : images) {
    const auto name = fmt::format("image {}", sides.size() + 1);
    require_image(image, name);
    if (image.size(0) != images[0].size(0))
      throw bad_input("{} has {} channels, but the first has {}.", name, image.size(0),
                      images[0].size(0));
    sides.push_back(std::min(image.size(1), image.size(2)));
  }
  auto sorted = sides;
  std::ranges::sort(sorted);
  if (may_shrink) crop = std::min(crop, sorted[(sorted.size() - 1) / 2]);
  if (sorted.back() < kSmallestSide || (may_shrink && crop < kSmallestSide))
    throw bad_input(
        "the {} images are too small: the first is {}, and the least is {} pixels a side.",
        images.size(), c10::str(images[0].sizes()), kSmallestSide);
  require_within<std::int64_t>("the side of a crop", crop, kSmallestSide,
                               std::min(kLargestCrop, sorted.back()));
  shape = {images[0].size(0), crop, crop};

  for (const auto order = at::randperm(std::ssize(images), generator, at::kLong);
       const auto i : values_of<std::int64_t>(order)) {
    if (sides[i] >= crop) training.push_back(images[i].detach().to(at::kCPU, at::kFloat));
  }
  if (training.size() < images.size())
    notices.emplace_back(
        "small_images",
        fmt::format("Left out {} images that are smaller than the crops, {} pixels a side.",
                    images.size() - training.size(), crop));
  const auto count = std::min(training.size() / 10, kMostHeldOut);
  held_out.assign(training.end() - static_cast<std::ptrdiff_t>(count), training.end());
  training.resize(training.size() - count);
  if (count > 0) return;
  held_out = training;
  notices.emplace_back(
      "no_held_out_images",
      "There are too few images to hold any out, so the training images stand in, and flatter the "
      "model.");
}

Tensor ImageSet::crops(const std::vector<Tensor>& images, std::int64_t count, bool turned,
                       Generator& generator) const {
  const auto draws = at::randint(INT32_MAX, {count, 4}, generator, at::kLong);
  const auto side = shape[1];
  std::vector<Tensor> result;
  for (auto draw = values_of<std::int64_t>(draws); !draw.empty(); draw = draw.subspan(4)) {
    const auto& image = images[draw[0] % images.size()];
    const auto crop = image.narrow(1, draw[1] % (image.size(1) - side + 1), side)
                          .narrow(2, draw[2] % (image.size(2) - side + 1), side);
    const auto way = turned ? draw[3] % 8 : 0;
    result.push_back((way < 4 ? crop : crop.mT()).rot90(way, {1, 2}).flatten());
  }
  return at::stack(result);
}

}  // namespace ergon
