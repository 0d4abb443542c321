#pragma once

#include "image/model.hpp"

namespace ergon {

/// Checked images, split into those to train on and those held out, as a source of square crops.
class ImageSet {
 public:
  /// The crop is cut down to the median image if `may_shrink`. Smaller images are left out.
  ImageSet(std::span<const Tensor> images, std::int64_t crop, bool may_shrink,
           Generator& generator);

  /// Flattened. `turned` ones face any of the eight ways.
  [[nodiscard]] Tensor crops(const std::vector<Tensor>& images, std::int64_t count, bool turned,
                             Generator& generator) const;

  ImageShape shape = {};
  std::vector<Tensor> training;
  std::vector<Tensor> held_out;
  Notices notices;
};

// What is fitted to held-out images once the potential is trained.

/// The noise at which the metrics and the summary give a PSNR.
inline constexpr double kReferenceNoise = 25.0 / 255;

/// Scales an energy that was not trained as a density, until the mean of x · ∇E is the number of
/// dimensions, as it is under any density's own energy.
void fit_scale(ImageModel& model, const ImageSet& images, double dither, Generator& generator);

/// It is told how many rounds are done, and of how many.
using GoOn = std::function<bool(std::int64_t, std::int64_t)>;

/// Scales it further, until the posterior's 90% intervals cover that share of noisy crops' true
/// values. Gives the share that they last covered, or 0 if it was stopped at once.
double fit_intervals(ImageModel& model, const ImageSet& images, const GoOn& go_on,
                     Generator& generator);

/// Fits the MAP's weight at each noise level, and keeps the energies for p-values. Once `go_on`
/// returns false, the other levels take a shorter search.
void calibrate(ImageModel& model, const ImageSet& images, const GoOn& go_on, Generator& generator);

}  // namespace ergon
