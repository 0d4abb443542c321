#pragma once

#include "image/image_set.hpp"
#include "training/run.hpp"

namespace ergon {

/// A run over images, for either kind of model.
struct ImageRun {
  /// Notes the images and the settings in a new model, and tells the user of any notices.
  void introduce(ImageModel& model, const ImageSet& set);
  /// Gives the potential the tensors of any model that it continues.
  void continue_from_earlier(const ImageModel& model) const;

  TrainingRun& run;
  const TrainOptions& options;  ///< With the potential's name, unless it is the user's own.
  std::span<const Tensor> images;
  std::shared_ptr<Potential> own;
  std::optional<Archive> earlier;  ///< That `init` names.
};

std::shared_ptr<ImageModel> train_plain(ImageRun& job);

/// If `is_local`, on crops, and the model takes any size.
std::shared_ptr<ImageModel> train_with_noise(ImageRun& job, bool is_local);

}  // namespace ergon
