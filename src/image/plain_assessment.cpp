#include "image/plain_assessment.hpp"

#include "optimise/minimiser.hpp"
#include "sampling/posterior_target.hpp"
#include "scoring/p_values.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kCrops = 24;

// Of the search, in the weight's logarithm. A long-trained prior has a narrow peak.
constexpr double kStride = 0.4;
constexpr double kFineStride = 0.08;
constexpr std::int64_t kLongTraining = 1000;

constexpr double kCoverage = 0.9;
constexpr std::int64_t kRangeDraws = 19;  // One more draw lies within their range at that rate.
constexpr std::int64_t kIntervalRounds = 4;

struct Peak {
  double place = 0;
  double height = 0;
};

/// Walks uphill from `start`, and then fits a parabola.
Peak find_peak(const std::function<double(double)>& height_at, double start, double stride,
               int most_strides) {
  std::array heights{height_at(start - stride), height_at(start), height_at(start + stride)};
  for (int i = 0; i < most_strides && std::max(heights[0], heights[2]) > heights[1]; ++i) {
    if (heights[0] > heights[2]) {
      heights = {height_at((start -= stride) - stride), heights[0], heights[1]};
    } else {
      heights = {heights[1], heights[2], height_at((start += stride) + stride)};
    }
  }
  const double bend = 2 * heights[1] - heights[0] - heights[2];
  const double shift = bend > 0 ? std::clamp((heights[2] - heights[0]) / (2 * bend), -1.0, 1.0) : 0;
  return {.place = start + stride * shift,
          .height = heights[1] + shift * (heights[2] - heights[0] - bend * shift) / 2};
}

}  // namespace

void fit_scale(PlainModel& model, const ImageSet& images, double dither, Generator& generator) {
  auto x = images.crops(images.held_out, 4 * kCrops, /*turned=*/false, generator);
  x += dither * at::randn(x.sizes(), generator);
  const double virial =
      scalar(((x - x.mean()) * model.target(images.shape)->evaluate(x).gradient).mean());
  if (virial > 0) model.scale /= virial;
}

double fit_intervals(PlainModel& model, const ImageSet& images, const GoOn& go_on,
                     Generator& generator) {
  const auto count = model.summary.steps >= kLongTraining ? 2 * kCrops : kCrops / 3;
  const auto clean = images.crops(images.held_out, count, /*turned=*/false, generator);
  const auto noisy = clean + kReferenceNoise * at::randn(clean.sizes(), generator);
  const auto sampler = model.make_sampler_for_draws();
  double coverage = 0;
  for (std::int64_t round = 0; round < kIntervalRounds && go_on(round, kIntervalRounds); ++round) {
    // On photographs, a tenth off the scale adds about 3% to the coverage.
    if (round > 0) model.scale *= std::exp(std::clamp(3.5 * (coverage - kCoverage), -0.4, 0.4));
    const auto prior = model.target(images.shape);
    const PosteriorTarget posterior(*prior, 1, [&](const Tensor& x) {
      return ((x - noisy) / kReferenceNoise).square().sum(1) / 2;
    });
    ChainState state{.position = noisy};
    warm_up(*sampler, posterior, state, kRangeDraws, generator);
    std::vector<Tensor> draws;
    while (std::ssize(draws) < kRangeDraws) {
      sampler->step(posterior, state, generator);
      draws.push_back(state.position);
    }
    const auto [low, high] = at::stack(draws).aminmax(0);
    coverage = scalar(((low <= clean) & (clean <= high)).mean(at::kDouble));
    if (std::abs(coverage - kCoverage) < 0.005) break;
  }
  return coverage;
}

void calibrate(PlainModel& model, const ImageSet& images, const GoOn& go_on, Generator& generator) {
  const bool is_sharp = model.summary.steps >= kLongTraining;
  const auto target = model.target(images.shape);
  const auto clean =
      images.crops(images.held_out, is_sharp ? 2 * kCrops : kCrops, /*turned=*/false, generator);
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
    const bool has_time = go_on(std::ssize(model.map_weights), levels.size());
    peak = find_peak(quality, peak.place, kStride, has_time ? 12 : 1);
    if (is_sharp && has_time) peak = find_peak(quality, peak.place, kFineStride, 3);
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
    throw run_failed(
        "the trained model's energy is not finite. Lower `learning_rate`, or check any potential "
        "of your own.");
}

}  // namespace ergon
