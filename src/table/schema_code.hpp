#pragma once

#include "table/schema.hpp"

namespace ergon {

/// For a header: the tables that encode cells, with `$coordinate_of` and `$level_novelty`.
std::string schema_code(const Schema& schema);

}  // namespace ergon
