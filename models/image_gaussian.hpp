#pragma once

#include "sampling/target.hpp"

namespace ergon {

/// A Gaussian over images with noise added: some axes with variances of their own, and one variance
/// for every other direction. With no axes it takes images of any size.
class ImageGaussian final : public torch::nn::Module {
 public:
  /// To `[N, C, H, W]`. If `is_local` they are crops, so it gets no axes. An image that is unlike
  /// all others is left out, since an axis would give it away.
  void fit(const Tensor& images, bool is_local, Generator& generator);

  // `x` is `[N, C, H, W]`, and `noise` is `[N]`. These can be traced.
  [[nodiscard]] Evaluation evaluate(const Tensor& x, const Tensor& noise) const;
  [[nodiscard]] Tensor place(const Tensor& normals, const Tensor& noise) const;

  /// The mean squared error that its best estimate of a clean value has.
  [[nodiscard]] double error_at(double noise) const;

  [[nodiscard]] bool is_local() const { return axes_.numel() == 0 && mean_.size(1) == 1; }

  // Of all of the images' values together.
  Tensor centre = register_buffer("centre", at::zeros({}));
  Tensor spread = register_buffer("spread", at::ones({}));
  Tensor range = register_buffer("range", at::zeros({2}));

 private:
  /// Gives how much of the axes each image accounts for.
  Tensor fit_moments(const Tensor& images, bool is_local, Generator& generator);
  /// Multiplies by a power of the covariance.
  [[nodiscard]] Tensor times(const Tensor& x, const Tensor& noise, double power) const;

  Tensor mean_ = register_buffer("mean", at::zeros({1, 1, 1}));
  Tensor axes_ = register_buffer("axes", at::zeros({0, 0}));
  Tensor variances_ = register_buffer("variances", at::zeros({0}));
  Tensor rest_ = register_buffer("rest", at::ones({}));
};

/// `[N]` as `[N, 1, 1, 1]`.
inline Tensor for_each_image(const Tensor& values) { return values.view({-1, 1, 1, 1}); }

}  // namespace ergon
