#pragma once

#include <cstddef>
#include <vector>

// An energy's weights as the kernel reads them. No LibTorch here: the kernel is compiled once for
// each instruction set.
namespace ergon::kernel {

/// Rows of a matrix that are multiplied together, in one block of accumulators.
inline constexpr std::size_t kPanelRows = 8;

/// y = Wx + b, with W in panels of `kPanelRows` rows that are each stored column by column, so
/// that the kernel reads the weights strictly in order. Rows are padded with zeros.
struct PackedMatrix {
  std::size_t rows = 0;  ///< A multiple of `kPanelRows`.
  std::size_t columns = 0;
  std::vector<float> weights;
  std::vector<float> bias;
};

/// A linear map, and its transpose for the way back.
struct PackedLayer {
  PackedMatrix forward;
  PackedMatrix backward;
};

/// Packs a row-major `[outputs, inputs]` matrix and its `[outputs]` bias.
PackedLayer pack_layer(const float* weights, const float* bias, std::size_t outputs,
                       std::size_t inputs);

/// E(x) = −log Σk exp(log_scales[k] − ½‖(Ax + b)k‖²) + bound · tanh(network(x) / bound).
struct PackedEnergy {
  std::size_t dimension = 0;

  PackedLayer components;  ///< A and b: `dimension` rows for each component.
  std::vector<float> log_scales;

  std::vector<PackedLayer> layers;  ///< None for a mixture alone.
  std::size_t waves = 0;            ///< The first units of the first layer are sines; others SiLU.
  std::vector<float> readout;
  float bound = 0;  ///< 0 leaves the network unbounded.
};

}  // namespace ergon::kernel
