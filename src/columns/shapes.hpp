#pragma once

#include "columns/schema.hpp"
#include "density/density.hpp"

namespace ergon {

/// For each coordinate, its heap and where its commonest values lie. `x` is a sample of so many
/// `rows`.
std::vector<CoordinateShape> coordinate_shapes(const Schema& schema, const Tensor& x,
                                               std::int64_t rows);

}  // namespace ergon
