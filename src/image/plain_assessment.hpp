#pragma once

#include "image/image_set.hpp"
#include "image/plain_model.hpp"

// What is fitted to held-out images once a plain energy is trained.
namespace ergon {

/// The noise at which the metrics and the summary give a PSNR.
inline constexpr double kReferenceNoise = 25.0 / 255;

/// Scales an energy that was not trained as a density, until the mean of x · ∇E is the number of
/// dimensions, as it is under any density's own energy.
void fit_scale(PlainModel& model, const ImageSet& images, double dither, Generator& generator);

/// It is told how many rounds are done, and of how many.
using GoOn = std::function<bool(std::int64_t, std::int64_t)>;

/// Scales it further, until the posterior's 90% intervals cover that share of noisy crops' true
/// values. Gives the share that they last covered, or 0 if it was stopped at once.
double fit_intervals(PlainModel& model, const ImageSet& images, const GoOn& go_on,
                     Generator& generator);

/// Fits the MAP's weight at each noise level, and keeps the energies for p-values. Once `go_on`
/// returns false, the other levels take a shorter search.
void calibrate(PlainModel& model, const ImageSet& images, const GoOn& go_on, Generator& generator);

}  // namespace ergon
