#pragma once

#include "kernels/kernel.hpp"

// The kernel's energies in float64, so that a finished model agrees with its script and its header.
namespace ergon::kernel {

/// Each adds its term to `energy`.
void add_energy(const PackedComponentsOf<double>& mixture, ChainRange rows, const double* x,
                double* energy);
void add_energy(const PackedNetworkOf<double>& network, ChainRange rows, const double* x,
                double* energy);

}  // namespace ergon::kernel
