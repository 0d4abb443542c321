#include "inverse/annealing.hpp"

#include "optimise/minimiser.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kMapRungs = 10;
constexpr std::int64_t kMapSteps = 20;  // Each MAP starts at the one before.
constexpr std::int64_t kSearchSteps = 40;
constexpr double kProbe = 0.3;       // Of the noise: the step that measures the curvature.
constexpr double kLeastShare = 0.1;  // Of the Gaussian's variance, that any direction is given.

double typical_size(const Tensor& values) { return scalar(values.square().mean().sqrt()); }

/// The MAP of x = `place(z)`, where z is standard normal.
Tensor likeliest(const Misfit& misfit, const AutogradTarget::Function& place, const Tensor& like) {
  const AutogradTarget target(
      [&](const Tensor& z) { return z.square().sum(1) / 2 + misfit(place(z)); }, INT32_MAX);
  return place(
      minimise(target, at::zeros_like(like), {.most_steps = kSearchSteps, .first_move = 0.1}).x);
}

}  // namespace

Tensor MapAnnealing::operator()(std::int64_t count, Generator& generator,
                                const KeepsGoing& keeps_going) const {
  const NoiseLadder ladder(/*top=*/1, least_noise, kMapRungs, /*renews=*/false);
  // Opposite starts cancel most of the chance in the draws' mean.
  const auto normals = at::randn({count / 2, map.size(1)}, generator);
  auto estimate = map.repeat({count, 1});
  auto noisy = estimate + ladder.noise(at::zeros({1}, at::kLong)).to(at::kFloat) *
                              at::cat({normals, -normals});
  double move = 1e-3;
  const auto estimate_from = [&](const Tensor& copy, double noise) {
    const PosteriorTarget target(prior, weight_at(noise), [&](const Tensor& x) {
      return misfit(x) + (x - copy).square().sum(1) / (2 * noise * noise);
    });
    const auto found =
        minimise(target, estimate, {.most_steps = kMapSteps, .first_move = move / 4});
    move = std::max(1e-6, typical_size(found.x - estimate));
    return found.x;
  };
  for (std::int64_t i = 0; i < ladder.size(); ++i) {
    const auto rung = at::full({1}, i, at::kLong);
    const auto earlier = std::exchange(estimate, estimate_from(noisy, scalar(ladder.noise(rung))));
    if (!keeps_going()) return estimate;
    if (i + 1 < ladder.size()) noisy = ladder.descend(rung, noisy, estimate, earlier);
  }
  // The last estimate lacks the variance that the copy leaves, and this gives it back.
  return estimate_from(noisy + (noisy - estimate) / 2, least_noise);
}

Tensor NoiseAnnealing::operator()(std::int64_t count, Generator& generator,
                                  const KeepsGoing& keeps_going) const {
  const auto& ladder = model.ladder;
  const auto& gaussian = model.energy->gaussian();
  const ImageShape planes{model.channels, shape[1], shape[2]};
  const auto normals = [&] { return at::randn({count, c10::multiply_integers(shape)}, generator); };
  const auto start = NoiseModel::at_noise(as_images(normals(), planes), model.most_noise);
  auto noisy = gaussian.place(start.x, start.noise).reshape({count, -1});
  auto earlier = noisy;
  // What was measured may be brighter than any training image.
  const auto within_range = [&](const Tensor& x) {
    return x.clamp(std::min(0.0, scalar(gaussian.range[0])),
                   std::max(1.0, scalar(gaussian.range[1])));
  };
  for (std::int64_t i = 0; i < ladder.size(); ++i) {
    const auto rung = at::full({1}, i, at::kLong);
    const double noise = scalar(ladder.noise(rung));
    const auto mean_at = [&](const Tensor& copy) {
      return model.clean_mean(NoiseModel::at_noise(as_images(copy, planes), noise))
          .reshape_as(copy);
    };
    const auto unclipped = mean_at(noisy);
    const auto mean = within_range(unclipped);
    // The covariance about that is taken as round, but for the direction in which the observation
    // pulls.
    const double variance = gaussian.error_at(noise);
    const double deviation = std::sqrt(variance);
    auto pull =
        likeliest(misfit, [&](const Tensor& z) { return mean + deviation * z; }, mean) - mean;
    pull /= row_dot(pull, pull).sqrt().clamp_min(1e-20);
    const double probe = kProbe * noise * std::sqrt(mean.size(1));
    auto response = (mean_at(noisy + probe * pull) - unclipped) * (noise * noise / probe);
    response += (kLeastShare * variance - row_dot(pull, response)).relu() * pull;
    const auto axis = response / row_dot(pull, response).clamp_min(kLeastShare * variance).sqrt() -
                      deviation * pull;
    auto estimate = likeliest(
        misfit, [&](const Tensor& z) { return mean + deviation * z + row_dot(pull, z) * axis; },
        mean);
    if (!keeps_going()) return estimate;
    if (i + 1 < ladder.size()) estimate = within_range(estimate);
    noisy = ladder.descend(rung, noisy, estimate, std::exchange(earlier, estimate), normals());
  }
  return noisy;
}

}  // namespace ergon
