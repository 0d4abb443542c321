#pragma once

#include "rows/model.hpp"

// What the page shows of a graphical model. Positions are in the units of its SVG pictures.
namespace ergon::report {

/// The nodes and the edges, with their strengths for a field. Null if there is nothing to draw.
nlohmann::json draw_graph(const Dependencies& dependencies);

/// The data's shares against the model's: `dots` for all terms, and `bars` for each column.
nlohmann::json compare_margins(const Model& model, const std::vector<Margin>& margins);

}  // namespace ergon::report
