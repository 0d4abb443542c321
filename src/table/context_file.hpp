#pragma once

#include "archive/archive.hpp"
#include "models/conditional.hpp"

// A conditional energy in a model file, and in a header.
namespace ergon {

nlohmann::json describe_network(const ConditionalEnergy& energy);
/// From that description, and the tensors whose names start with "network.".
std::shared_ptr<ConditionalEnergy> restore_network(const nlohmann::json& description,
                                                   const Archive& stored);

/// The header's piece for it, which gives `$given` and `$conditional_energy`.
std::string network_code(const ConditionalEnergy& energy);

}  // namespace ergon
