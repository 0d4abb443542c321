#include "table/preprocess.hpp"

namespace ergon {
namespace {

/// Keeps the map invertible when columns are collinear.
constexpr double kSmallestEigenvalue = 1e-10;

}  // namespace

Preprocess::Preprocess(std::int64_t columns)
    : varying_(register_buffer("varying", at::empty({0}))),
      constants_(register_buffer("constants", at::empty({0}))),
      tolerances_(register_buffer("tolerances", at::empty({0}))),
      centres_(register_buffer("centres", at::empty({0}))),
      widths_(register_buffer("widths", at::empty({0}))),
      warped_(register_buffer("warped", at::empty({0}))),
      mean_(register_buffer("mean", at::empty({0}))),
      whitening_(register_buffer("whitening", at::empty({0}))),
      colouring_(register_buffer("colouring", at::empty({0}))),
      log_determinant_(register_buffer("log_determinant", at::zeros({}, at::kDouble))) {
  set_constants(at::full({columns}, NAN, at::kDouble));
}

void Preprocess::set_constants(const Tensor& constants) {
  varying_.set_data(constants.isnan().nonzero().flatten());
  constants_.set_data(constants.nan_to_num(0));
  // The same value must pass when it comes as float32.
  const auto rounding = (constants.to(at::kFloat) - constants).abs().nan_to_num(0, 0);
  tolerances_.set_data((2 * rounding + 1e-14 * constants.abs() + 1e-30).nan_to_num(0));

  const auto zeros = at::zeros({latent_columns()}, at::kDouble);
  set_columns(zeros, zeros + 1, zeros);
  mean_.set_data(zeros.clone());
  whitening_.set_data((zeros + 1).diag());
  colouring_.set_data((zeros + 1).diag());
}

void Preprocess::set_columns(const Tensor& centres, const Tensor& widths, const Tensor& warped) {
  centres_.set_data(centres.clone());
  widths_.set_data(widths.clone());
  warped_.set_data(warped.clone());
}

void Preprocess::whiten(const Tensor& y) {
  mean_.copy_(y.mean(0));
  const auto deviations = y.std(0, /*unbiased=*/false);
  const auto standard = (y - mean_).div_(deviations);
  // The symmetric root of the correlations keeps each latent column close to its own.
  const auto [values, vectors] = at::linalg_eigh(standard.t().mm(standard) / y.size(0));
  const auto roots = values.clamp_min(kSmallestEigenvalue).sqrt();
  whitening_.copy_((vectors / roots).mm(vectors.t()) / deviations.unsqueeze(1));
  colouring_.copy_((vectors * roots).mm(vectors.t()) * deviations);
  log_determinant_.copy_(-roots.log().sum() - deviations.log().sum());
}

Tensor Preprocess::x_to_y(const Tensor& x) const {
  const auto u = (x.index_select(1, varying_) - centres_) / widths_;
  return at::where(warped_ > 0, u.asinh(), u);
}

Tensor Preprocess::y_to_x(const Tensor& y) const {
  const auto values = centres_ + widths_ * at::where(warped_ > 0, y.sinh(), y);
  return (at::zeros_like(y.slice(1, 0, 1)) + constants_).index_copy(1, varying_, values);
}

Tensor Preprocess::y_to_z(const Tensor& y) const { return (y - mean_).mm(whitening_); }

Tensor Preprocess::z_to_y(const Tensor& z) const { return z.mm(colouring_) + mean_; }

Tensor Preprocess::cell_offsets(const Tensor& x) const {
  const auto stretches =
      at::hypot((x.index_select(1, varying_) - centres_) * warped_, widths_).log();
  // The penalty keeps rising with the distance, so that the score points back to the constant.
  const auto distances = (x - constants_).abs();
  const auto is_new = (tolerances_ > 0) & (distances > tolerances_);
  const auto penalties = at::where(is_new, kNewValuePenalty * (1 + distances.log1p()), 0.0);
  return penalties.index_add(1, varying_, stretches);
}

Tensor Preprocess::energy_offset(const Tensor& x) const {
  return cell_offsets(x).sum(1) - log_determinant_;
}

Tensor Preprocess::observed_energy_offset(const Tensor& x) const {
  return cell_offsets(x).nansum(1) - log_determinant_;
}

bool Preprocess::is_linear() const { return scalar(warped_.sum()) == 0; }

}  // namespace ergon
