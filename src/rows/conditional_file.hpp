#pragma once

#include "archive/archive.hpp"
#include "models/conditional.hpp"
#include "rows/model.hpp"

// A conditional energy in a model file.
namespace ergon {

nlohmann::json describe_network(const ConditionalEnergy& energy);
/// From that description, and the tensors whose names start with "network.".
std::shared_ptr<ConditionalEnergy> restore_network(const nlohmann::json& description,
                                                   const Archive& stored);

/// What `potential` it has, which is the `usual` one unless it is a user's.
std::string_view potential_name(const ConditionalEnergy& energy, std::string_view usual);

/// `model`'s TorchScript, with any user's energy that is in its network, which may be null.
std::string script_with(const RowModel& model, const ConditionalEnergy* energy);

}  // namespace ergon
