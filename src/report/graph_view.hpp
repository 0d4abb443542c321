#pragma once

#include "graphical/graph_model.hpp"

// What the page shows of a graphical model. Positions are in the units of its SVG pictures.
namespace ergon::report {

/// The nodes and the edges, with their strengths for a field. Null if there is nothing to draw.
nlohmann::json draw_graph(const graphs::Variables& variables, const graphs::GraphicalModel& model);

/// The data's `margins` against the model's: `dots` for all terms, and `bars` for each column.
nlohmann::json compare_margins(const GraphModel& model, const graphs::Tables& margins);

}  // namespace ergon::report
