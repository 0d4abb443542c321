#include "image/image_set.hpp"

#include "core/blocks.hpp"
#include "core/hash.hpp"
#include "training/checks.hpp"

namespace ergon {
namespace {

constexpr std::size_t kMostHeldOut = 1000;
constexpr std::int64_t kLargestOfOneKind = 64;  // A side.
constexpr std::size_t kFewestOfOneKind = 200;
constexpr double kClassesOverChance = 4;
constexpr std::int64_t kLookedAt = 2000;
/// How many times more than by chance their mean, or their mean contrast, must differ from place to
/// place.
constexpr double kLayoutOverChance = 4;

bool differs_by_place(const Tensor& images) {
  const auto own = images - images.mean({2, 3}, /*keepdim=*/true);
  return scalar(own.mean(0).square().mean() * own.size(0)) >
         kLayoutOverChance * scalar(own.var(0).mean()) + 1e-12;
}

/// How far the variance between the classes' means is past what chance gives.
double differs_by_class(const Tensor& rows, const Tensor& classes) {
  const auto counts = classes.bincount().to(at::kFloat);
  const auto own = rows - rows.mean(0);
  const auto sums = own.new_zeros({counts.numel(), own.size(1)}).index_add_(0, classes, own);
  const double between = scalar((sums.square().sum(1) / counts.clamp_min(1)).sum());
  const auto freedom = static_cast<double>(counts.count_nonzero().item<std::int64_t>() - 1);
  // In the deviations that chance has if all pixels move together, which are the widest.
  return (between / freedom / scalar(own.var(0).sum()) - 1) / std::sqrt(2 / freedom);
}

Tensor looked_at(std::span<const Tensor> images) {
  std::vector<Tensor> some;
  for (const auto places = evenly_spaced(std::ssize(images), kLookedAt);
       const auto i : values_of<std::int64_t>(places))
    some.push_back(images[i].detach().to(at::kCPU, at::kFloat));
  return at::stack(some);
}

}  // namespace

void require_images(std::span<const Tensor> images) {
  if (images.empty()) throw bad_input("there are no images. Add the data.");
  for (std::size_t count = 0; const auto& image : images) {
    const auto name = fmt::format("image {}", ++count);
    require_image(image, name);
    if (image.size(0) != images[0].size(0))
      throw bad_input("{} has {} channels, but the first has {}.", name, image.size(0),
                      images[0].size(0));
  }
}

bool are_of_one_kind(std::span<const Tensor> images) {
  const auto [least, most] = std::minmax({images[0].size(1), images[0].size(2)});
  if (images.size() < kFewestOfOneKind || least < kSmallestSide || most > kLargestOfOneKind ||
      std::ranges::any_of(images,
                          [&](const Tensor& image) { return !image.is_same_size(images[0]); }))
    return false;
  const auto x = looked_at(images);
  return differs_by_place(x) || differs_by_place(x.diff(1, 3).abs());
}

bool classes_look_alike(std::span<const Tensor> images, const Tensor& classes) {
  const auto x = looked_at(images);
  const auto own = classes.take(evenly_spaced(std::ssize(images), kLookedAt));
  return differs_by_class(x.flatten(1), own) < kClassesOverChance &&
         differs_by_class(x.diff(1, 3).abs().flatten(1), own) < kClassesOverChance;
}

ImageSet::ImageSet(std::span<const Tensor> images, Generator& generator)
    : shape(shape_of(images[0])) {
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (shape_of(images[i]) != shape)
      throw bad_input(
          "image {} is {} by {} pixels, but the first is {} by {}. A model of whole images needs "
          "one size: resize them.",
          i + 1, images[i].size(2), images[i].size(1), shape[2], shape[1]);
  }
  for (const auto side : {shape[1], shape[2]})
    require_within<std::int64_t>("the side of a whole image", side, kSmallestSide, kLargestCrop);
  split(images, generator);
}

ImageSet::ImageSet(std::span<const Tensor> images, std::int64_t crop, bool may_shrink,
                   Generator& generator) {
  std::vector<std::int64_t> sides;
  for (const auto& image : images) sides.push_back(std::min(image.size(1), image.size(2)));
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
  split(images, generator);
}

void ImageSet::split(std::span<const Tensor> images, Generator& generator) {
  std::vector<std::int64_t> places;
  for (const auto order = at::randperm(std::ssize(images), generator, at::kLong);
       const auto i : values_of<std::int64_t>(order)) {
    if (images[i].size(1) < shape[1] || images[i].size(2) < shape[2]) continue;
    training.push_back(images[i].detach().to(at::kCPU, at::kFloat));
    places.push_back(i);
  }
  if (training.size() < images.size())
    notices.emplace_back(
        "small_images",
        fmt::format("Left out {} images that are smaller than the crops, {} pixels a side.",
                    images.size() - training.size(), shape[1]));
  const auto count = std::min(training.size() / 10, kMostHeldOut);
  held_out.assign(training.end() - static_cast<std::ptrdiff_t>(count), training.end());
  training.resize(training.size() - count);
  training_places = at::tensor(places).slice(0, 0, std::ssize(training));
  if (count > 0) return;
  held_out = training;
  notices.emplace_back(
      "no_held_out_images",
      "There are too few images to hold any out, so the training images stand in, and flatter the "
      "model.");
}

Tensor ImageSet::crops(const std::vector<Tensor>& images, std::int64_t count, bool turned,
                       Generator& generator) const {
  return cut(images, at::randint(INT32_MAX, {count, 4}, generator, at::kLong), turned);
}

Tensor ImageSet::crops_at(const std::vector<Tensor>& images, const Tensor& places,
                          Generator& generator) const {
  const auto corners = at::randint(INT32_MAX, {places.size(0), 3}, generator, at::kLong);
  return cut(images, at::column_stack({places, corners}), /*turned=*/false);
}

Tensor ImageSet::hashes() const {
  std::vector<Tensor> all;
  for (const auto* some : {&training, &held_out}) {
    for (const auto& image : *some)
      all.push_back(hash_rows(image.reshape({1, -1}).to(at::kDouble), image.size(2)));
  }
  return at::stack(all);
}

Tensor ImageSet::cut(const std::vector<Tensor>& images, const Tensor& draws, bool turned) const {
  std::vector<Tensor> result;
  for (auto draw = values_of<std::int64_t>(draws); !draw.empty(); draw = draw.subspan(4)) {
    const auto& image = images[draw[0] % images.size()];
    const auto crop = image.narrow(1, draw[1] % (image.size(1) - shape[1] + 1), shape[1])
                          .narrow(2, draw[2] % (image.size(2) - shape[2] + 1), shape[2]);
    const auto way = turned ? draw[3] % 8 : 0;
    result.push_back((way == 0 ? crop : (way < 4 ? crop : crop.mT()).rot90(way, {1, 2})).flatten());
  }
  return at::stack(result);
}

}  // namespace ergon
