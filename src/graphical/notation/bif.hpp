#pragma once

#include "graphical/notation/model_string.hpp"

// The Bayesian network interchange format, for categorical nodes.
namespace ergon::notation {

/// Each distribution is scaled to sum to 1. A node whose block lists no numbers has none. `file`
/// stands for the text in errors.
Network parse_bif(std::string_view text, std::string_view file);

std::string to_bif(Network network);

}  // namespace ergon::notation
