#pragma once

#include <hwy/aligned_allocator.h>

#include <cstddef>
#include <memory>
#include <vector>

// An energy's weights as the kernel reads them. No LibTorch here: the kernel is compiled once for
// each instruction set.
namespace ergon::kernel {

/// Rows of a matrix that are multiplied together, in one block of accumulators.
inline constexpr std::size_t kPanelRows = 8;

/// Components of a mixture that are evaluated together.
inline constexpr std::size_t kGroup = 4;

/// The most floats that a vector holds.
inline constexpr std::size_t kWidestVector = 16;

constexpr std::size_t padded(std::size_t count, std::size_t multiple = kPanelRows) {
  return (count + multiple - 1) / multiple * multiple;
}

/// y = Wx + b, with W in panels of `kPanelRows` rows that are each stored column by column, so
/// that the kernel reads the weights in order. Zeros pad it to whole panels both ways.
template <class Real>
struct PackedMatrixOf {
  PackedMatrixOf() = default;

  /// From a row-major `[outputs, inputs]` matrix, and a bias that may be null.
  PackedMatrixOf(const Real* matrix, const Real* offsets, std::size_t outputs, std::size_t inputs);

  bool operator==(const PackedMatrixOf&) const = default;

  [[nodiscard]] const Real* at(std::size_t row, std::size_t column) const {
    const std::size_t within = row % kPanelRows;
    return weights.data() + (row - within) * padded(columns) + column * kPanelRows + within;
  }

  std::size_t rows = 0;
  std::size_t columns = 0;
  hwy::AlignedVector<Real> weights;
  std::vector<Real> bias;
};

/// The terms log_scales[k] − ½‖factors[k] z + offsets[k]‖² + levels[k] · d, for lower-triangular
/// factors. A row is its continuous coordinates z, and then any indicators d of levels.
template <class Real>
struct PackedComponentsOf {
  PackedComponentsOf(std::size_t count, std::size_t columns, const Real* scales,
                     const Real* factors, const Real* offsets);
  bool operator==(const PackedComponentsOf&) const = default;

  [[nodiscard]] std::size_t width() const { return dimension + levels.columns; }

  std::size_t dimension;  ///< Of z.
  PackedMatrixOf<Real> levels;
  std::vector<Real> log_scales;

  /// For each group, and each row in turn: the offsets, and then the columns up to the diagonal.
  std::vector<Real> triangles;
};

/// bound · tanh(f(x) / bound), for a network f.
template <class Real>
struct PackedNetworkOf {
  std::vector<PackedMatrixOf<Real>> layers = {};  ///< With none, it is zero.
  std::size_t fourier_features = 0;  ///< The first units of the first layer are sines; others SiLU.
  std::vector<Real> readout = {};    ///< Padded to a whole panel.
  Real bound = 0;                    ///< 0 leaves f unbounded.
};

// Training and sampling are in float32. Only a finished model's energies are in float64.
using PackedMatrix = PackedMatrixOf<float>;
using PackedComponents = PackedComponentsOf<float>;

struct PackedMixture {
  PackedComponents components;

  /// Takes the components' shares to the lower triangle of their mean precision P, and then to the
  /// b of the gradient P x + b.
  PackedMatrix pulls;

  PackedMatrix whitening;  ///< The factor and offsets, if there is only one component.

  std::vector<float> boundaries;  ///< Cumulative weights, less the last.

  /// For each component, its mean and then the columns of its covariance's Cholesky factor, each
  /// padded to `kWidestVector`.
  std::vector<float> placements;
  std::vector<std::size_t> groups;  ///< How many indicators each categorical variable has.
  std::vector<float> chances;       ///< For each component, each indicator's probability.
};

/// E(x) = −log(mixture) + network.
struct PackedEnergy {
  [[nodiscard]] std::size_t dimension() const { return mixture->components.width(); }

  std::shared_ptr<const PackedMixture> mixture;
  PackedNetworkOf<float> network = {};
};

}  // namespace ergon::kernel
