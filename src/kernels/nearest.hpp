#pragma once

#include "kernels/kernel.hpp"

// Each row's smallest squared distances to some centres, in rising order, `nearest` to a row.
namespace ergon::kernel {

struct PackedCentres {
  /// From row-major centres.
  PackedCentres(const double* centres, std::size_t count, std::size_t features);

  PackedMatrixOf<double> exact;
  PackedMatrix rough;  ///< Gives ‖c‖² − 2 c · x, which rules out most centres.
};

/// Exact, though most of the work is in float32.
void find_nearest(const PackedCentres& centres, ChainRange rows, const double* x,
                  std::size_t nearest, double* squares);

/// Rows that hide some of F features, in a metric Λ. The hidden ones take whichever values bring a
/// row closest to each of C centres.
struct HiddenFeatures {
  std::size_t features = 0;
  std::size_t centres = 0;
  const double* metric = nullptr;        ///< `[F, F]`
  const double* centre_pulls = nullptr;  ///< `[F, C]`: Λc.
  const bool* is_hidden = nullptr;       ///< `[N, F]`. It is quickest with equal rows together.
  // With any values in the hidden features:
  const double* pulls = nullptr;    ///< `[N, F]`: Λx.
  const double* squares = nullptr;  ///< `[N, C]`: the squared distances, less any term of x alone.
};

void find_nearest(const HiddenFeatures& rows, std::size_t count, std::size_t nearest,
                  double* squares);

}  // namespace ergon::kernel
