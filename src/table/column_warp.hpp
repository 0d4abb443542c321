#pragma once

#include <vector>

#include "table/schema.hpp"

namespace ergon {

/// y = asinh((x − centre) / width): linear near the centre, logarithmic far from it.
struct ColumnWarp {
  double centre = 0;
  double width = 1;
};

/// The warp under which the values are likeliest as a Gaussian. They must not all be equal.
ColumnWarp fit_column_warp(std::vector<double> values);

/// Whether a small mixture fits complete rows `y` clearly better without `map`'s warps. They help
/// skewed columns, but bend the planes that strongly related columns lie near.
bool warps_harm(const Schema& map, const Tensor& y);

}  // namespace ergon
