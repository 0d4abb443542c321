#pragma once

#include "image/target.hpp"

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

}  // namespace ergon
