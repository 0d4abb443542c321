#pragma once

#include <string>
#include <string_view>

#include "ergon/model.hpp"

namespace ergon {

/// The text of a C++17 header that computes the model's `energy`, `log_prob`, `score` and `p_value`
/// with the standard library alone. Throws for a CRF, or a potential of your own. `name_space` may
/// be nested, as in "plant::pump".
[[nodiscard]] std::string to_header(const Model& model,
                                    std::string_view name_space = "ergon_model");

}  // namespace ergon
