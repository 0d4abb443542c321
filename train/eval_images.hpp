#pragma once

#include "ergon/image.hpp"
#include "train/command.hpp"

namespace ergon::cli {

/// Scores one image at a time, since their sizes may differ.
Outcome evaluate_images(const ImagePrior& prior, const std::filesystem::path& data,
                        const std::filesystem::path& output, Console& console);

}  // namespace ergon::cli
