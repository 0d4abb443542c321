#pragma once

#include "graphical/notation/model_string.hpp"

// bnlearn and pgmpy read no quoted names. So a file gets plain words in place of awkward names, and
// a comment for each, from which Ergon restores it: "// ergon: high_school = high%20school".
namespace ergon::notation {

/// Renames the variables and levels that need it, and gives those comments.
std::string make_names_plain(Network& network);

/// Undoes that, by the comments in `text`.
void restore_names(Network& network, std::string_view text);

}  // namespace ergon::notation
