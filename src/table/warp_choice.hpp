#pragma once

#include "table/schema.hpp"

namespace ergon {

/// Whether a small mixture fits complete rows `y` clearly better without `map`'s warps. They help
/// skewed columns, but bend the planes that strongly related columns lie near.
bool warps_harm(const Schema& map, const Tensor& y);

}  // namespace ergon
