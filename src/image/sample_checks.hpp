#pragma once

#include "core/deadline.hpp"
#include "image/image_set.hpp"

namespace ergon {

/// Draws from a model of whole images, and asks whether the draws pass for real ones, and whether
/// they copy the training images.
std::vector<FitCheck> check_samples(const ImageModel& model, const ImageSet& images,
                                    const Deadline& deadline, Generator& generator);

}  // namespace ergon
