#include "density/gaussian_mixture.hpp"

#include <cmath>
#include <numbers>
#include "density/packing.hpp"

namespace ergon {
namespace {

/// Each model that loads starts from a standard normal, which takes seconds to factorise if it is
/// wide.
bool is_identity(const Tensor& matrices) {
  return matrices.diagonal(0, 1, 2).eq(1).all().item<bool>() &&
         matrices.count_nonzero().item<std::int64_t>() == matrices.size(0) * matrices.size(1);
}

Tensor roots_of(const Tensor& covariances) {
  return is_identity(covariances) ? covariances : at::linalg_cholesky(covariances);
}

}  // namespace

MixtureParameters MixtureParameters::standard_normal(std::int64_t dimension,
                                                     const std::vector<std::int64_t>& groups) {
  const auto sizes = at::tensor(groups);
  return {.weights = at::ones({1}, at::kDouble),
          .means = at::zeros({1, dimension}, at::kDouble),
          .covariances = at::eye(dimension, at::kDouble).unsqueeze(0),
          .chances = (1 / (1 + sizes.to(at::kDouble))).repeat_interleave(sizes).unsqueeze(0),
          .groups = groups};
}

MixtureParameters blend(const MixtureParameters& first, const MixtureParameters& second,
                        double second_weight) {
  return {.weights = at::cat({first.weights * (1 - second_weight), second.weights * second_weight}),
          .means = at::cat({first.means, second.means}),
          .covariances = at::cat({first.covariances, second.covariances}),
          .chances = !first.chances.defined() || !second.chances.defined()
                         ? Tensor()
                         : at::cat({first.chances, second.chances}),
          .groups = first.groups};
}

MixtureForm MixtureParameters::form() const {
  const auto dimension = means.size(1);
  const auto roots = roots_of(covariances);
  const auto factors =
      roots.is_same(covariances)
          ? roots
          : at::linalg_solve_triangular(roots, at::eye(dimension, at::kDouble).expand_as(roots),
                                        /*upper=*/false);
  MixtureForm result{
      .log_scales = weights.log() - roots.diagonal(0, 1, 2).log().sum(1) -
                    0.5 * static_cast<double>(dimension) * std::log(2 * std::numbers::pi),
      .factors = factors,
      .offsets = -factors.matmul(means.unsqueeze(2)).squeeze(2),
      .groups = groups};
  if (groups.empty()) return result;
  const auto firsts = (1 - layout().totals(chances)).log();
  result.log_scales += firsts.sum(1);
  result.level_weights = chances.log() - firsts.index_select(1, layout().owners());
  return result;
}

Tensor mixture_energy(const Tensor& x, const MixtureForm& form) {
  // With the components last, every pass runs along memory.
  const auto offsets = form.offsets.t();
  const auto layout = form.layout();
  auto log_terms = layout.has_levels()
                       ? at::addmm(form.log_scales, layout.indicators_of(x), form.level_weights.t())
                       : form.log_scales;
  if (layout.continuous > 0) {
    const auto residuals = at::addmm(offsets.flatten(), layout.coordinates_of(x),
                                     form.factors.permute({2, 1, 0}).flatten(1));
    log_terms = log_terms.sub(residuals.square().unflatten(1, offsets.sizes()).sum(1), 0.5);
  }
  // An exponential that underflows is slow, and the floor is below any sum's rounding.
  const auto largest = log_terms.detach().amax(1, /*keepdim=*/true);
  return -((log_terms - largest).clamp_min(-60).exp().sum(1).log() + largest.squeeze(1));
}

GaussianMixture::GaussianMixture(const MixtureParameters& parameters)
    : Density(parameters.layout()) {
  const auto form = parameters.form();
  const auto keep = [this](const std::string& name, const Tensor& value) {
    return register_buffer(name, value.to(at::kFloat).contiguous());
  };
  log_scales_ = keep("log_scales", form.log_scales);
  factors_ = keep("factors", form.factors);
  offsets_ = keep("offsets", form.offsets);
  boundaries_ = keep("boundaries", parameters.weights.cumsum(0).slice(0, 0, -1));
  means_ = keep("means", parameters.means);
  roots_ = keep("roots", roots_of(parameters.covariances));
  if (!layout().has_levels()) return;
  level_weights_ = keep("level_weights", form.level_weights);
  const auto& chances = parameters.chances;
  const auto totals = layout().totals(chances);
  const auto ends =
      chances.cumsum(1) - (totals.cumsum(1) - totals).index_select(1, layout().owners());
  level_ranges_ =
      keep("level_ranges",
           at::special_ndtri(at::stack({ends - chances, ends}, 1).clamp(1e-15, 1 - 1e-15)));
  level_normals_ = register_buffer("level_normals", layout().continuous + layout().owners());
}

MixtureParameters GaussianMixture::moments() const {
  const auto roots = roots_.to(at::kDouble);
  auto log_weights = log_scales_ + roots.diagonal(0, 1, 2).log().sum(1);
  Tensor chances;
  if (layout().has_levels()) {
    const auto odds = level_weights_.to(at::kDouble).exp();
    const auto totals = 1 + layout().totals(odds);
    chances = odds / totals.index_select(1, layout().owners());
    log_weights = log_weights + totals.log().sum(1);
  }
  return {.weights = log_weights.softmax(0),
          .means = means_.to(at::kDouble),
          .covariances = roots.bmm(roots.mT()),
          .chances = chances,
          .groups = layout().groups};
}

std::optional<FusedForm> GaussianMixture::fused_form() const {
  const std::scoped_lock lock(mutex_);
  if (!packed_ || !packed_from_.is_alias_of(factors_)) {
    packed_ = pack_mixture(form());
    packed_from_ = factors_.detach();
  }
  return FusedForm{.mixture = form(), .packed = packed_};
}

Tensor GaussianMixture::place(const Tensor& uniforms, const Tensor& normals) const {
  const auto component = at::bucketize(uniforms, boundaries_);
  auto coordinates =
      means_.index_select(0, component) + roots_.index_select(0, component)
                                              .bmm(layout().coordinates_of(normals).unsqueeze(2))
                                              .squeeze(2);
  if (!layout().has_levels()) return coordinates;
  const auto own_normals = normals.index_select(1, level_normals_);
  const auto ranges = level_ranges_.index_select(0, component);
  return at::cat(
      {coordinates, ((own_normals > ranges.select(1, 0)) & (own_normals <= ranges.select(1, 1)))
                        .type_as(coordinates)},
      1);
}

BaseKind mixture_base() {
  return {.name = "mixture",
          .make = standard_normal_base,
          .fit = [](const BaseInputs& inputs) { return inputs.mixture; },
          .jumps = 2,
          .is_flexible = true,
          .components = 10,
          .takes_levels = true};
}

}  // namespace ergon
