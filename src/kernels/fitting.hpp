#pragma once

#include "kernels/kernel.hpp"

// The kernel's passes over training rows.
namespace ergon::kernel {

/// Adds the gradient of Σ weights[n] · E(x[n]) to `sums`: each layer's weight and bias, and then
/// the readout. A weight's rows are `padded(inputs, tile_size())` long, and there are
/// `padded(outputs)`.
void backpropagate(const PackedEnergy& model, ChainRange rows, const float* x, const float* weights,
                   const std::vector<float*>& sums);

/// The expectation step for a mixture. For each component, adds the rows' shares times (1, x)(1,
/// x)ᵀ to the lower triangle of its matrix in `statistics`, whose sides are `padded(1 +
/// dimension)`. What lies above the diagonal is unspecified. It adds the shares times any
/// indicators to `level_counts`. Returns the rows' total energy.
double add_statistics(const PackedComponents& components, ChainRange rows, const float* x,
                      double* statistics, double* level_counts = nullptr);

}  // namespace ergon::kernel
