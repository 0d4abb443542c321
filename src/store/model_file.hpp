#pragma once

#include "store/stored_model.hpp"

namespace ergon {

nlohmann::json describe(const StoredModel& model);

/// The bytes of the model file.
std::string encode_model(const StoredModel& model);

/// Rebuilds the model from its description and tensors. Only a custom potential runs the script.
std::shared_ptr<StoredModel> decode_model(std::string bytes, const std::string& name);

}  // namespace ergon
