#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace ergon::report {

/// The `parameters` of a model's description as lines for a terminal, cut short if they are many.
std::string parameters_text(const nlohmann::json& description);

}  // namespace ergon::report
