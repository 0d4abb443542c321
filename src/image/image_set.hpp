#pragma once

#include "image/model.hpp"

namespace ergon {

/// Throws unless there are images, each is sound, and all have the same channels.
void require_images(std::span<const Tensor> images);

/// Whether they are small, many, of one size, and laid out alike, as crops of larger ones are not.
bool are_of_one_kind(std::span<const Tensor> images);

/// Whether images of one size differ among two or more `classes` only by chance, in mean and in
/// contrast.
bool classes_look_alike(std::span<const Tensor> images, const Tensor& classes);

/// Images that passed `require_images`, split into those to train on and those held out.
class ImageSet {
 public:
  /// As a source of square crops, which are cut down to the median image if `may_shrink`. Smaller
  /// images are left out.
  ImageSet(std::span<const Tensor> images, std::int64_t crop, bool may_shrink,
           Generator& generator);
  /// As a source of whole images, which must be of one size.
  ImageSet(std::span<const Tensor> images, Generator& generator);

  /// Flattened. `turned` ones face any of the eight ways.
  [[nodiscard]] Tensor crops(const std::vector<Tensor>& images, std::int64_t count, bool turned,
                             Generator& generator) const;
  /// Likewise, one from each image that `places` names.
  [[nodiscard]] Tensor crops_at(const std::vector<Tensor>& images, const Tensor& places,
                                Generator& generator) const;

  /// What a checkpoint knows them by.
  [[nodiscard]] Tensor hashes() const;

  ImageShape shape = {};
  std::vector<Tensor> training;
  std::vector<Tensor> held_out;
  Tensor training_places;  ///< Among the images that were given.
  Notices notices;

 private:
  void split(std::span<const Tensor> images, Generator& generator);
  [[nodiscard]] Tensor cut(const std::vector<Tensor>& images, const Tensor& draws,
                           bool turned) const;
};

}  // namespace ergon
