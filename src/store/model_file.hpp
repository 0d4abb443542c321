#pragma once

#include <variant>
#include "ergon/image.hpp"
#include "ergon/tagger.hpp"
#include "store/stored_model.hpp"

namespace ergon {

nlohmann::json describe(const StoredModel& model);

/// The bytes of the model file.
std::string encode_model(const StoredModel& model);

/// Rebuilds the model from its description and tensors. Only a custom potential runs the script.
std::variant<Model, Tagger, ImagePrior> load_model(const std::filesystem::path& path);

}  // namespace ergon
