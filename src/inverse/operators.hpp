#pragma once

#include <filesystem>

#include "core/tensor.hpp"
#include "ergon/solve.hpp"

// The built-in forward operators. An image's act on each channel, and a row's along its columns.
namespace ergon {

/// Multiplies by `mask`, which broadcasts to an unknown.
Operator make_mask(const Tensor& mask);

/// Those of `make_blur`, and "open": a "valid" blur of a larger unknown, which is then cropped.
std::vector<std::string> boundary_names();

/// Convolves with a `[h, w]` kernel, whose centre is at h / 2 and w / 2. Past its edges an unknown
/// is mirrored with the edge repeated, wrapped, or zero; "valid" gives only what needs none of
/// these.
Operator make_blur(const Tensor& kernel, const std::string& boundary);

/// `[h, w]` and summing to 1, out to four deviations; one row high if `is_flat`.
Tensor gaussian_kernel(double deviation, bool is_flat);

/// Averages blocks of `factor` a side.
Operator make_downsampling(std::int64_t factor);

/// Multiplies the flattened unknown by `[M, D]`.
Operator make_matrix(const Tensor& matrix);

/// The orthonormal 2-D transform, times an `[H, W]` mask whose zero frequency comes first.
Operator make_fourier(const Tensor& mask);

/// A `[C, H, W]` observation of that, with NaN where the mask is zero. Throws if it plainly is not
/// one.
Tensor sampled_spectrum(const Tensor& mask, const Tensor& observed);

/// `[N, C, detectors, views]` sums along parallel rays, at even angles from 0 up to 180°, as
/// scikit-image's `radon` gives them. Pixels and detectors are one unit apart.
Operator make_radon(std::int64_t views, std::int64_t detectors);

/// A TorchScript module's `forward`.
Operator load_operator(const std::filesystem::path& path);

}  // namespace ergon
