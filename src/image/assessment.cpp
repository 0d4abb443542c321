#include "image/image_set.hpp"

#include "inference/calibrations.hpp"
#include "inference/minimiser.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kCrops = 24;

constexpr double kStride = 0.4;  // Of the search, in the weight's logarithm.

struct Peak {
  double place = 0;
  double height = 0;
};

/// Walks uphill from `start`, and then fits a parabola.
Peak find_peak(const std::function<double(double)>& height_at, double start, int most_strides) {
  std::array heights{height_at(start - kStride), height_at(start), height_at(start + kStride)};
  for (int i = 0; i < most_strides && std::max(heights[0], heights[2]) > heights[1]; ++i) {
    if (heights[0] > heights[2]) {
      heights = {height_at((start -= kStride) - kStride), heights[0], heights[1]};
    } else {
      heights = {heights[1], heights[2], height_at((start += kStride) + kStride)};
    }
  }
  const double bend = 2 * heights[1] - heights[0] - heights[2];
  const double shift = bend > 0 ? std::clamp((heights[2] - heights[0]) / (2 * bend), -1.0, 1.0) : 0;
  return {.place = start + kStride * shift,
          .height = heights[1] + shift * (heights[2] - heights[0] - bend * shift) / 2};
}

}  // namespace

void fit_scale(ImageModel& model, const ImageSet& images, double dither, Generator& generator) {
  auto x = images.crops(images.held_out, 4 * kCrops, /*turned=*/false, generator);
  x += dither * at::randn(x.sizes(), generator);
  const double virial =
      scalar(((x - x.mean()) * model.target(images.shape)->evaluate(x).gradient).mean());
  if (virial > 0) model.scale /= virial;
}

void calibrate(ImageModel& model, const ImageSet& images,
               const std::function<bool(std::int64_t, std::int64_t)>& go_on, Generator& generator) {
  const auto target = model.target(images.shape);
  const auto clean = images.crops(images.held_out, kCrops, /*turned=*/false, generator);
  const auto noise = at::randn(clean.sizes(), generator);
  const std::array levels{2 * kReferenceNoise, kReferenceNoise, 0.6 * kReferenceNoise,
                          0.25 * kReferenceNoise, 0.1 * kReferenceNoise};
  Peak peak{.place = std::log(0.5)};
  model.map_weights.clear();
  for (const double level : levels) {
    const auto noisy = clean + level * noise;
    const auto quality = [&](double log_weight) {
      return psnr(denoise(*target, noisy, level * level * std::exp(log_weight)), clean);
    };
    peak = find_peak(quality, peak.place,
                     go_on(std::ssize(model.map_weights), levels.size()) ? 12 : 1);
    model.map_weights.insert(model.map_weights.begin(),
                             {.noise = level, .weight = std::exp(peak.place)});
    if (level == kReferenceNoise)
      model.summary.denoising = {
          .noise = level, .noisy_psnr = psnr(noisy, clean), .psnr = peak.height};
  }

  std::vector<Tensor> energies;
  energies.reserve(images.held_out.size());
  for (const auto& image : images.held_out)
    energies.push_back(model.energy_a_value(image.unsqueeze(0)));
  model.held_out_energies = as_reference(at::cat(energies));
  if (!model.held_out_energies.isfinite().all().item<bool>())
    throw run_failed("the trained model's energy is not finite. Try the default options.");
}

}  // namespace ergon
