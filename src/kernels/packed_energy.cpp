#include "kernels/packed_energy.hpp"

#include <algorithm>

namespace ergon::kernel {

template <class Real>
PackedMatrixOf<Real>::PackedMatrixOf(const Real* matrix, const Real* offsets, std::size_t outputs,
                                     std::size_t inputs)
    : rows(outputs), columns(inputs), weights(padded(rows) * padded(columns)), bias(padded(rows)) {
  for (std::size_t row = 0; row < rows; ++row) {
    Real* packed = weights.data() + (at(row, 0) - weights.data());
    for (std::size_t column = 0; column < columns; ++column)
      packed[column * kPanelRows] = matrix[row * inputs + column];
  }
  if (offsets != nullptr) std::copy_n(offsets, rows, bias.begin());
}

template <class Real>
PackedComponentsOf<Real>::PackedComponentsOf(std::size_t count, std::size_t columns,
                                             const Real* scales, const Real* factors,
                                             const Real* offsets)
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

template struct PackedMatrixOf<float>;
template struct PackedMatrixOf<double>;
template struct PackedComponentsOf<float>;
template struct PackedComponentsOf<double>;

}  // namespace ergon::kernel
