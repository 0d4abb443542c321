#include "sampling/gaussian_mixture.hpp"

#include <cmath>
#include <numbers>

namespace ergon {

MixtureParameters MixtureParameters::standard_normal(std::int64_t dimension) {
  return {.weights = at::ones({1}, at::kDouble),
          .means = at::zeros({1, dimension}, at::kDouble),
          .covariances = at::eye(dimension, at::kDouble).unsqueeze(0)};
}

MixtureParameters blend(const MixtureParameters& first, const MixtureParameters& second,
                        double second_weight) {
  return {.weights = at::cat({first.weights * (1 - second_weight), second.weights * second_weight}),
          .means = at::cat({first.means, second.means}),
          .covariances = at::cat({first.covariances, second.covariances})};
}

Tensor mixture_energy(const Tensor& x, const Tensor& log_scales, const Tensor& factors,
                      const Tensor& offsets) {
  const auto residuals = at::linear(x, factors.flatten(0, 1), offsets.flatten());
  const auto squares = residuals.square().unflatten(1, offsets.sizes()).sum(2);
  return -(log_scales - 0.5 * squares).logsumexp(1);
}

GaussianMixture::GaussianMixture(const MixtureParameters& parameters) {
  const auto dimension = parameters.means.size(1);
  const auto roots = at::linalg_cholesky(parameters.covariances);
  const auto factors = at::linalg_solve_triangular(
      roots, at::eye(dimension, at::kDouble).expand_as(roots), /*upper=*/false);
  const auto log_scales = parameters.weights.log() - roots.diagonal(0, 1, 2).log().sum(1) -
                          0.5 * static_cast<double>(dimension) * std::log(2 * std::numbers::pi);

  const auto keep = [this](const std::string& name, const Tensor& value) {
    return register_buffer(name, value.to(at::kFloat).contiguous());
  };
  log_scales_ = keep("log_scales", log_scales);
  factors_ = keep("factors", factors);
  offsets_ = keep("offsets", -factors.matmul(parameters.means.unsqueeze(2)).squeeze(2));
  boundaries_ = keep("boundaries", parameters.weights.cumsum(0).slice(0, 0, -1));
  means_ = keep("means", parameters.means);
  roots_ = keep("roots", roots);
}

Tensor GaussianMixture::forward(const Tensor& x) {
  return mixture_energy(x, log_scales_, factors_, offsets_);
}

FusedForm GaussianMixture::fused_form() const {
  return {.log_scales = log_scales_, .factors = factors_, .offsets = offsets_};
}

Tensor GaussianMixture::draw(std::int64_t count, Generator& generator) const {
  // Each draw gathers a D × D root, so blocks bound the memory.
  const auto block = std::max<std::int64_t>(1, (1 << 18) / roots_[0].numel());
  const auto uniforms = at::rand({count}, generator, means_.options());
  const auto draws = at::randn({count, means_.size(1)}, generator, means_.options());
  for (std::int64_t first = 0; first < count; first += block) {
    const auto part = draws.slice(0, first, first + block);
    part.copy_(place(uniforms.slice(0, first, first + block), part));
  }
  return draws;
}

Tensor GaussianMixture::place(const Tensor& uniforms, const Tensor& normals) const {
  const auto component = at::bucketize(uniforms, boundaries_);
  return means_.index_select(0, component) +
         roots_.index_select(0, component).bmm(normals.unsqueeze(2)).squeeze(2);
}

}  // namespace ergon
