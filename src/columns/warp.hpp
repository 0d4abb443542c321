#pragma once

#include <vector>

#include "core/tensor.hpp"

namespace ergon {

/// With u = (x − centre) / width, y is u, or asinh(u) if it `bends`: linear near the centre, and
/// logarithmic far from it.
struct ColumnWarp {
  double centre = 0;
  double width = 1;
  bool bends = false;
  double gain = 0;  ///< In mean log-likelihood, over no warp.
};

/// The warp under which the values are likeliest as a Gaussian. They must not all be equal.
ColumnWarp fit_column_warp(std::vector<double> values);

/// Whether a small mixture fits complete coordinates `y` clearly better without the warps that
/// `warped` marks. They help skewed columns, but bend the planes that strongly related columns lie
/// near.
bool warps_harm(const Tensor& y, const Tensor& warped);

}  // namespace ergon
