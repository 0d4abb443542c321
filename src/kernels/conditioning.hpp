#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// A Gaussian mixture with levels, conditioned on rows that may each miss other cells. LibTorch's
// batched factorisations would cost microseconds for each tiny matrix.
namespace ergon::kernel {

/// The components come last, so that they fill the vector lanes.
struct MixtureByComponent {
  std::size_t components = 0;
  std::size_t coordinates = 0;
  std::size_t width = 0;  ///< With the indicators of levels.
  const double* log_scales = nullptr;
  const double* centre = nullptr;         ///< `[D]`
  const double* means = nullptr;          ///< `[D, K]`, from the centre.
  const double* precisions = nullptr;     ///< `[D, D, K]`
  const double* level_weights = nullptr;  ///< `[L, K]`
  std::span<const std::int64_t> groups;
};

/// N rows, and S draws of each.
struct Conditioning {
  std::size_t draws = 0;
  const double* rows = nullptr;  ///< `[N, width]`, with NaN for a missing cell.
  /// `[N, D + 1]`: their coordinates from the centre, with zeros in the gaps.
  const double* filled = nullptr;
  const double* slopes = nullptr;  ///< `[N, D, K]`: Λr, for the residual r of that from each mean.
  bool shares_noise = false;       ///< If so, all rows have the first one's.
  const double* uniforms = nullptr;  ///< `[N, S]`
  const double* normals = nullptr;   ///< `[N, S, width]`
};

/// Writes `[N]` log marginals, and `[N, S, width]` completed rows.
void condition(const MixtureByComponent& mixture, const Conditioning& job,
               std::span<double> log_marginals, double* completed);

}  // namespace ergon::kernel
