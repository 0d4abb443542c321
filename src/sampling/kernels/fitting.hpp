#pragma once

#include "sampling/kernels/kernel.hpp"

// The kernel's passes over training rows.
namespace ergon::kernel {

/// What the gradient of Σ weights[n] · E(x[n]) in a network's weights is made of. Each array is
/// row-major, with a column for each of the N rows, and spare ones up to `stride`.
struct Backpropagation {
  std::size_t stride = 0;          ///< A multiple of `tile_size()`.
  const float* weights = nullptr;  ///< `[stride]`
  std::vector<float*> units;       ///< Each layer's outputs.
  std::vector<float*> deltas;      ///< The gradient in each layer's sums.
  float* output_deltas = nullptr;  ///< `[stride]`: the gradient in the unbounded output.
};

void backpropagate(const PackedEnergy& model, ChainRange rows, const float* x,
                   const Backpropagation& out);

/// The expectation step for a mixture. For each component, adds the rows' shares times the lower
/// triangle of (1, x)(1, x)ᵀ to a row of `statistics`. Returns the rows' total energy.
double add_statistics(const PackedComponents& components, ChainRange rows, const float* x,
                      double* statistics);

}  // namespace ergon::kernel
