#pragma once

#include "archive/archive.hpp"
#include "models/conditional.hpp"

// A conditional energy in a model file.
namespace ergon {

nlohmann::json describe_network(const ConditionalEnergy& energy);
/// From that description, and the tensors whose names start with "network.".
std::shared_ptr<ConditionalEnergy> restore_network(const nlohmann::json& description,
                                                   const Archive& stored);

}  // namespace ergon
