#pragma once

#include <string>
#include <string_view>

#include "ergon/model.hpp"

namespace ergon {

/// The text of a C++17 header that computes the model's `anomaly`, `energy`, `log_prob`, `score`
/// and `p_value`, or for a log `start` and `step`, with the standard library alone. Throws for a
/// CRF, or a potential of your own. `name_space` may be nested, as in "plant::pump".
[[nodiscard]] std::string to_header(const Model& model,
                                    std::string_view name_space = "ergon_model");

/// A header that is also C99, where the names are `plant_pump_anomaly` and the like.
[[nodiscard]] std::string to_c_header(const Model& model,
                                      std::string_view name_space = "ergon_model");

}  // namespace ergon
