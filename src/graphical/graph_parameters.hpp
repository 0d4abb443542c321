#pragma once

#include "graphical/graph_model.hpp"

namespace ergon {

inline constexpr std::size_t kMostReadable = 20000;

/// The parameters as a person would read them, by name. Null if there are too many.
nlohmann::json readable_parameters(const GraphModel& model);

Dependencies dependencies_of(const std::vector<std::string>& names,
                             const graphs::GraphicalModel& model);

/// Each term's columns, strength and effects.
nlohmann::json terms_of(const std::vector<std::string>& columns,
                        const graphs::GraphicalModel& field);

}  // namespace ergon
