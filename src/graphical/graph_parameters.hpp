#pragma once

#include "graphical/graph_model.hpp"

namespace ergon {

inline constexpr std::size_t kMostReadable = 20000;

/// The parameters as a person would read them, by name. Null if there are too many.
nlohmann::json readable_parameters(const GraphModel& model);

/// A field's tables as effects, which sum to zero along every axis. A term whose weights are
/// infinite has NaN, and so do its subsets.
graphs::Tables effects_of(const graphs::GraphicalModel& field);

/// The root mean square of a term's effects.
double strength_of(std::span<const double> effects);

/// Each term's columns, strength and effects.
nlohmann::json terms_of(const std::vector<std::string>& columns,
                        const graphs::GraphicalModel& field);

}  // namespace ergon
