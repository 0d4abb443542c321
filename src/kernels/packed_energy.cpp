#include "kernels/packed_energy.hpp"

#include <algorithm>

namespace ergon::kernel {

PackedMatrix::PackedMatrix(const float* matrix, const float* offsets, std::size_t outputs,
                           std::size_t inputs)
    : rows(outputs), columns(inputs), weights(padded(rows) * padded(columns)), bias(padded(rows)) {
  for (std::size_t row = 0; row < rows; ++row) {
    float* packed = weights.data() + (at(row, 0) - weights.data());
    for (std::size_t column = 0; column < columns; ++column)
      packed[column * kPanelRows] = matrix[row * inputs + column];
  }
  if (offsets != nullptr) std::copy_n(offsets, rows, bias.begin());
}

PackedComponents::PackedComponents(std::size_t count, std::size_t columns, const float* scales,
                                   const float* factors, const float* offsets)
    : dimension(columns), log_scales(scales, scales + count) {
  const std::size_t each = dimension * (dimension + 3) / 2;
  triangles.resize(padded(count, kGroup) * each);
  for (std::size_t k = 0; k < count; ++k) {
    std::size_t place = (k - k % kGroup) * each + k % kGroup;
    for (std::size_t row = 0; row < dimension; ++row, factors += dimension, place += kGroup) {
      triangles[place] = *offsets++;
      for (std::size_t column = 0; column <= row; ++column)
        triangles[place += kGroup] = factors[column];
    }
  }
}

}  // namespace ergon::kernel
