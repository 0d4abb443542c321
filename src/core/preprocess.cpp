#include "core/preprocess.hpp"

namespace ergon {
namespace {

/// Keeps the map invertible when columns are collinear.
constexpr double kSmallestEigenvalue = 1e-10;

}  // namespace

Preprocess::Preprocess(std::int64_t columns)
    : centres_(register_buffer("centres", at::zeros({columns}, at::kDouble))),
      widths_(register_buffer("widths", at::ones({columns}, at::kDouble))),
      warped_(register_buffer("warped", at::zeros({columns}, at::kDouble))),
      mean_(register_buffer("mean", at::zeros({columns}, at::kDouble))),
      whitening_(register_buffer("whitening", at::eye(columns, at::kDouble))),
      colouring_(register_buffer("colouring", at::eye(columns, at::kDouble))),
      log_determinant_(register_buffer("log_determinant", at::zeros({}, at::kDouble))) {}

void Preprocess::set_columns(const Tensor& centres, const Tensor& widths, const Tensor& warped) {
  centres_.copy_(centres);
  widths_.copy_(widths);
  warped_.copy_(warped);
}

void Preprocess::whiten(const Tensor& x) {
  const auto y = map_columns(x);
  mean_.copy_(y.mean(0));
  const auto deviations = y.std(0, /*unbiased=*/false);
  const auto standard = (y - mean_) / deviations;
  // The symmetric root of the correlations keeps each latent column close to its own.
  const auto [values, vectors] = at::linalg_eigh(standard.t().mm(standard) / y.size(0));
  const auto roots = values.clamp_min(kSmallestEigenvalue).sqrt();
  whitening_.copy_((vectors / roots).mm(vectors.t()) / deviations.unsqueeze(1));
  colouring_.copy_((vectors * roots).mm(vectors.t()) * deviations);
  log_determinant_.copy_(-roots.log().sum() - deviations.log().sum());
}

Tensor Preprocess::map_columns(const Tensor& x) const {
  const auto u = (x - centres_) / widths_;
  return at::where(warped_ > 0, u.asinh(), u);
}

Tensor Preprocess::encode(const Tensor& x) const { return (map_columns(x) - mean_).mm(whitening_); }

Tensor Preprocess::decode(const Tensor& z) const {
  const auto y = z.mm(colouring_) + mean_;
  return centres_ + widths_ * at::where(warped_ > 0, y.sinh(), y);
}

Tensor Preprocess::log_jacobian(const Tensor& x) const {
  return log_determinant_ - at::hypot((x - centres_) * warped_, widths_).log().sum(1);
}

bool Preprocess::is_linear() const { return scalar(warped_.sum()) == 0; }

}  // namespace ergon
