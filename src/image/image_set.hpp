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
  std::vector<std::string> notices;
};

// What is fitted to held-out images once the potential is trained.

/// The noise at which the metrics and the summary give a PSNR.
inline constexpr double kReferenceNoise = 25.0 / 255;

/// Scales an energy that was not trained as a density, until the mean of x · ∇E is the number of
/// dimensions, as it is under any density's own energy.
void fit_scale(ImageModel& model, const ImageSet& images, double dither, Generator& generator);

/// Fits the MAP's weight at each noise level, and keeps the energies for p-values. `go_on` is told
/// how many levels are done, and of how many; once it returns false, the rest take a shorter
/// search.
void calibrate(ImageModel& model, const ImageSet& images,
               const std::function<bool(std::int64_t, std::int64_t)>& go_on, Generator& generator);

}  // namespace ergon
