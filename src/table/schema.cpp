#include "table/schema.hpp"

namespace ergon {
namespace {

/// Keeps the map invertible when columns are collinear.
constexpr double kSmallestEigenvalue = 1e-10;

}  // namespace

Schema::Schema(std::vector<Codec> codecs) : codecs_(std::move(codecs)) {
  std::vector<double> fields;
  for (const auto& codec : codecs_)
    fields.insert(fields.end(), {codec.type == Codec::Type::constant ? codec.centre : NAN,
                                 codec.centre, codec.width, codec.warped ? 1.0 : 0.0});
  const auto all = at::tensor(fields).view({-1, 4}).t();
  const auto constants = all[0];
  varying_ = register_buffer("varying", constants.isnan().nonzero().flatten());
  constants_ = register_buffer("constants", constants.nan_to_num(0));
  // The same value must pass when it comes as float32.
  const auto rounding = (constants.to(at::kFloat) - constants).abs().nan_to_num(0, 0);
  tolerances_ =
      register_buffer("tolerances", (2 * rounding + 1e-14 * constants.abs() + 1e-30).nan_to_num(0));
  centres_ = register_buffer("centres", all[1].index_select(0, varying_));
  widths_ = register_buffer("widths", all[2].index_select(0, varying_));
  warped_ = register_buffer("warped", all[3].index_select(0, varying_));
  mean_ = register_buffer("mean", at::zeros_like(centres_));
  whitening_ = register_buffer("whitening", at::eye(latent_columns(), at::kDouble));
  colouring_ = register_buffer("colouring", whitening_.clone());
  log_determinant_ = register_buffer("log_determinant", at::zeros({}, at::kDouble));
}

void Schema::recover_codecs() {
  codecs_.clear();
  for (const double value : to_vector(constants_))
    codecs_.push_back({.type = Codec::Type::constant, .centre = value});
  for (std::int64_t i = 0; i < latent_columns(); ++i)
    codecs_.at(varying_[i].item<std::int64_t>()) = {.centre = scalar(centres_[i]),
                                                    .width = scalar(widths_[i]),
                                                    .warped = scalar(warped_[i]) > 0};
}

void Schema::whiten(const Tensor& y) {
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

Tensor Schema::x_to_y(const Tensor& x) const {
  const auto u = (x.index_select(1, varying_) - centres_) / widths_;
  return at::where(warped_ > 0, u.asinh(), u);
}

Tensor Schema::y_to_x(const Tensor& y) const {
  const auto values = centres_ + widths_ * at::where(warped_ > 0, y.sinh(), y);
  return (at::zeros_like(y.slice(1, 0, 1)) + constants_).index_copy(1, varying_, values);
}

Tensor Schema::cell_offsets(const Tensor& x) const {
  const auto stretches =
      at::hypot((x.index_select(1, varying_) - centres_) * warped_, widths_).log();
  // The penalty keeps rising with the distance, so that the score points back to the constant.
  const auto distances = (x - constants_).abs();
  const auto is_new = (tolerances_ > 0) & (distances > tolerances_);
  const auto penalties = at::where(is_new, kNewValuePenalty * (1 + distances.log1p()), 0.0);
  return penalties.index_add(1, varying_, stretches);
}

Tensor Schema::energy_offset(const Tensor& x) const {
  return cell_offsets(x).sum(1) - log_determinant_;
}

Tensor Schema::observed_energy_offset(const Tensor& x) const {
  return cell_offsets(x).nansum(1) - log_determinant_;
}

bool Schema::is_linear() const { return scalar(warped_.sum()) == 0; }

}  // namespace ergon
