#pragma once

#include <vector>

namespace ergon {

/// y = asinh((x − centre) / width): linear near the centre, logarithmic far from it.
struct ColumnWarp {
  double centre = 0;
  double width = 1;
};

/// The warp under which the values are likeliest as a Gaussian. They must not all be equal.
ColumnWarp fit_column_warp(std::vector<double> values);

}  // namespace ergon
