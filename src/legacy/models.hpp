#pragma once

#include "archive/archive.hpp"

// Models of earlier format versions.
namespace ergon {

/// Gives a model the description and the tensors of the present format, with values that leave its
/// results as they were.
void upgrade(Archive& archive);

/// Whether the model holds rows or images of its training data, as none of the present format does.
bool holds_rows(const nlohmann::json& description);

}  // namespace ergon
