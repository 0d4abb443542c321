#include "image/sample_checks.hpp"

#include "inference/trees/boosting.hpp"
#include "scoring/fit_checks.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kDrawnValues = 1 << 19;
constexpr std::int64_t kFewestDraws = 60;
constexpr std::int64_t kMostDraws = 600;
constexpr std::int64_t kComparedAtOnce = 2048;
constexpr double kTellingAuroc = 0.66;
constexpr double kFaint = 0.25;  // Of the images' spread.

Tensor slopes_of(const Tensor& images) {
  return images.diff(1, 2).slice(3, 1).abs() + images.diff(1, 3).slice(2, 1).abs();
}

/// What a glance takes in: each part's brightness and contrast, and the whole image's contrast,
/// with the shares of it that are grain and changes of hue. Faint differences do not count, or
/// trees would know a real image by a background that is exactly flat.
Tensor glance_at(const Tensor& images) {
  const auto slopes = slopes_of(images);
  const auto plainly = [](const Tensor& sizes) { return (sizes - 1).relu().mean({1, 2, 3}); };
  const auto contrast = plainly(slopes) + 1e-6;
  return at::column_stack(
             {at::adaptive_avg_pool2d(images, {7, 7}).flatten(1).round(),
              at::adaptive_avg_pool2d(slopes.mean(1, /*keepdim=*/true), {4, 4}).flatten(1).round(),
              contrast, plainly(images.diff(1, 2).diff(1, 3).abs()) / contrast,
              plainly(slopes_of(images - images.mean(1, /*keepdim=*/true))) / contrast})
      .to(at::kDouble);
}

CheckResult check_discrimination(const Tensor& real, const Tensor& draws) {
  const auto faint = kFaint * real.std();
  const auto first = glance_at(real / faint);
  const auto second = glance_at(draws / faint);
  const auto found = discriminate(values_of(first), values_of(second), first.size(1));
  return judge(
      {.name = "discrimination", .value = found.auroc}, found.error, kTellingAuroc, 1,
      fmt::format(
          "Its samples are easy to tell from real images (AUROC {:.2f}, where 0.5 is perfect). "
          "Train for longer, with `time_limit`, or add images.",
          found.auroc));
}

Tensor nearest_distances(std::span<const Tensor> known, const Tensor& images) {
  auto least = at::full({images.size(0)}, INFINITY);
  for (std::size_t first = 0; first < known.size(); first += kComparedAtOnce) {
    const auto block = at::stack(at::TensorList(
        &known[first], std::min<std::size_t>(kComparedAtOnce, known.size() - first)));
    least = least.minimum(at::cdist(images.flatten(1), block.flatten(1)).amin(1));
  }
  return least;
}

}  // namespace

std::vector<FitCheck> check_samples(const ImageModel& model, const ImageSet& images,
                                    const Deadline& deadline, Generator& generator) {
  const auto wanted =
      std::clamp(kDrawnValues / images.training[0].numel(), kFewestDraws, kMostDraws);
  auto draws = model.sample(kFewestDraws, 0, child_seed(generator));
  while (draws.size(0) < wanted && !deadline.has_passed())
    draws = at::cat({draws, model.sample(kFewestDraws, 0, child_seed(generator))});

  const auto first_of = [&](const std::vector<Tensor>& all) {
    return at::stack(at::TensorList(all.data(), std::min<std::size_t>(all.size(), draws.size(0))));
  };
  const auto held_out = first_of(images.held_out);
  // Where few are held out, training images make up the number. The other check sees any copying.
  const auto real = at::cat({held_out, first_of(images.training)}).slice(0, 0, draws.size(0));
  const auto distances = nearest_distances(images.training, at::cat({held_out, draws}));
  return worst_first({check_discrimination(real, draws.slice(0, 0, real.size(0))),
                      check_copying(distances.slice(0, 0, held_out.size(0)),
                                    distances.slice(0, held_out.size(0)), "images")});
}

}  // namespace ergon
