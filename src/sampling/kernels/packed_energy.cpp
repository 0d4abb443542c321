#include "sampling/kernels/packed_energy.hpp"

#include <algorithm>

namespace ergon::kernel {
namespace {

PackedMatrix pack(const float* weights, std::size_t rows, std::size_t columns,
                  std::size_t row_stride, std::size_t column_stride) {
  const std::size_t padded = (rows + kPanelRows - 1) / kPanelRows * kPanelRows;
  PackedMatrix matrix{.rows = padded,
                      .columns = columns,
                      .weights = std::vector<float>(padded * columns),
                      .bias = std::vector<float>(padded)};
  for (std::size_t row = 0; row < rows; ++row) {
    const std::size_t within = row % kPanelRows;
    float* packed = &matrix.weights[(row - within) * columns + within];
    for (std::size_t column = 0; column < columns; ++column) {
      packed[column * kPanelRows] = weights[row * row_stride + column * column_stride];
    }
  }
  return matrix;
}

}  // namespace

PackedLayer pack_layer(const float* weights, const float* bias, std::size_t outputs,
                       std::size_t inputs) {
  PackedLayer layer{.forward = pack(weights, outputs, inputs, inputs, 1),
                    .backward = pack(weights, inputs, outputs, 1, inputs)};
  std::copy_n(bias, outputs, layer.forward.bias.begin());
  return layer;
}

}  // namespace ergon::kernel
