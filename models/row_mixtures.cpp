#include "models/row_mixtures.hpp"

#include <numbers>

#include "density/exact_energy.hpp"

namespace ergon {

Tensor chosen_by(const Tensor& uniforms, const Tensor& chances) {
  return (uniforms.unsqueeze(2) > chances.cumsum(2).slice(2, 0, -1)).sum(2);
}

Tensor log_normalised(const Tensor& log_weights) {
  // The kernel leaves the rows last in memory, and LibTorch would copy them to the front.
  return suits_exact_kernel(log_weights) ? log_weights.movedim(0, -1).log_softmax(0).movedim(-1, 0)
                                         : log_weights.log_softmax(1);
}

RowMixtures RowMixtures::scaled(const Tensor& origins, const Tensor& units) const {
  auto own = *this;
  own.means = origins.addcmul(means, units);
  own.log_scales = log_scales + units.log();
  if (slopes.defined()) own.slopes = slopes * (units.unsqueeze(3) / units.unsqueeze(2));
  return own;
}

RowMixtures RowMixtures::marginals() const {
  auto own = *this;
  if (!slopes.defined()) return own;
  const auto variances = (2 * log_scales).exp();
  own.log_scales = (variances + (slopes.square() * variances.unsqueeze(2)).sum(3)).log() / 2;
  own.slopes.reset();
  return own;
}

Tensor RowMixtures::widths() const {
  return log_weights.exp().unsqueeze(1).bmm(marginals().log_scales).exp();
}

Tensor RowMixtures::places_in_modes(const Tensor& coordinates, double reach) const {
  const auto unit = reach * widths();
  const auto centres = means / unit;
  const auto points = coordinates / unit;
  const auto shares =
      (points.bmm(centres.mT()) + (log_weights - centres.square().sum(2) / 2).unsqueeze(1));
  // A share that underflows would be slow.
  const auto weights = (shares - shares.detach().amax(2, /*keepdim=*/true)).clamp_min(-40).exp();
  return points - weights.bmm(centres) / weights.sum(2, /*keepdim=*/true);
}

Tensor RowMixtures::draws_of_each(const Tensor& normals) const {
  const auto noises = log_scales.exp().unsqueeze(2) * normals;
  return means.unsqueeze(2) + (slopes.defined() ? noises + noises.matmul(slopes.mT()) : noises);
}

Tensor RowMixtures::costs(const Tensor& coordinates) const {
  const auto log_tau = std::log(2 * std::numbers::pi);
  const auto is_missing = coordinates.isnan().unsqueeze(2);
  auto gaps = coordinates.nan_to_num(0).unsqueeze(2) - means.unsqueeze(1);
  if (!slopes.defined()) {
    const auto standard = gaps * exp_of(-log_scales).unsqueeze(1);
    return (log_scales + log_tau / 2)
        .unsqueeze(1)
        .addcmul(standard, standard, 0.5)
        .masked_fill(is_missing, 0)
        .sum(3);
  }
  // A missing coordinate's noise widens each of the later ones, which are then taken as apart.
  const auto own = (2 * log_scales).exp().unsqueeze(1);
  const auto variances =
      own + (own * is_missing).transpose(1, 2).matmul(slopes.square().mT()).transpose(1, 2);
  for (std::int64_t j = 0; j + 1 < means.size(2); ++j)
    gaps = gaps - slopes.select(3, j).unsqueeze(1) *
                      gaps.narrow(3, j, 1).masked_fill(is_missing.narrow(3, j, 1), 0);
  return (gaps.square() / variances + variances.log() + log_tau).masked_fill(is_missing, 0).sum(3) /
         2;
}

Tensor RowMixtures::log_density(const Tensor& points) const {
  const auto count = means.size(2);
  auto terms = log_weights.unsqueeze(1);
  if (count > 0) terms = terms - costs(points.slice(2, 0, count));
  if (log_chances.defined())
    terms = terms + points.slice(2, count).nan_to_num(0).bmm(log_chances.mT());
  // A term that underflows would be slow.
  const auto highest = terms.detach().amax(2, /*keepdim=*/true);
  return exp_of((terms - highest).clamp_min(-60)).sum(2).log() + highest.squeeze(2);
}

Tensor RowMixtures::error_functions(const Tensor& coordinates) const {
  const auto slopes = ((-log_scales).exp() / std::numbers::sqrt2).unsqueeze(1);
  return at::addcmul(-means.unsqueeze(1) * slopes, coordinates.unsqueeze(2), slopes).erf();
}

Tensor RowMixtures::ranks(const Tensor& coordinates) const {
  if (suits_exact_kernel(means))
    return LineMixtures(*this, exp_of(log_weights).unsqueeze(2)).ranks(coordinates);
  return (1 + error_functions(coordinates).squeeze(3).bmm(log_weights.exp().unsqueeze(2))) / 2;
}

Tensor RowMixtures::place(const Tensor& uniforms, const Tensor& normals,
                          std::span<const std::int64_t> groups) const {
  const auto chosen = chosen_by(uniforms.select(2, 0), log_weights.exp().unsqueeze(1)).unsqueeze(2);
  const auto of_chosen = [&](const Tensor& values) {
    return values.gather(1, chosen.expand({-1, -1, values.size(2)}));
  };
  auto noises = of_chosen(log_scales).exp() * normals;
  if (slopes.defined())
    noises = noises +
             (of_chosen(slopes.flatten(2)).unflatten(2, {means.size(2), -1}) * noises.unsqueeze(2))
                 .sum(3);
  std::vector parts{of_chosen(means) + noises};
  parts.reserve(1 + groups.size());
  for (std::int64_t first = 0; const auto slots : groups) {
    const auto slot = chosen_by(uniforms.select(2, std::ssize(parts)),
                                of_chosen(log_chances.narrow(2, first, slots)).exp());
    parts.push_back((slot.unsqueeze(2) == at::arange(slots, slot.options())).type_as(means));
    first += slots;
  }
  return at::cat(parts, 2);
}

Tensor RowMixtures::draw(std::int64_t count, Generator& generator) const {
  const auto uniforms = at::rand({means.size(0), count, 1}, generator, means.options());
  return place(uniforms,
               at::randn({means.size(0), count, means.size(2)}, generator, means.options()));
}

std::pair<Tensor, Tensor> RowMixtures::mean_and_deviation() const {
  const auto weights = exp_of(log_weights).unsqueeze(2);
  const auto mean = (weights * means).sum(1);
  return {mean,
          (weights * (exp_of(2 * marginals().log_scales) + (means - mean.unsqueeze(1)).square()))
              .sum(1)
              .sqrt()};
}

LineMixtures::LineMixtures(const RowMixtures& mixtures, const Tensor& weights)
    : weights_(weights.transpose(0, 2).contiguous()),
      means_(mixtures.means.transpose(0, 2).contiguous()),
      scales_(exp_of(mixtures.log_scales.transpose(0, 2).contiguous())) {
  TORCH_CHECK(weights_.is_same_size(means_) && scales_.is_same_size(means_));
}

kernel::LineMixtures LineMixtures::of(std::int64_t coordinate) const {
  return {.components = static_cast<std::size_t>(means_.size(1)),
          .lines = static_cast<std::size_t>(means_.size(2)),
          .weights = values_of(weights_[coordinate]).data(),
          .means = values_of(means_[coordinate]).data(),
          .scales = values_of(scales_[coordinate]).data()};
}

Tensor LineMixtures::mapped(
    const Tensor& values,
    const std::function<void(const kernel::LineMixtures&, std::span<double>)>& work) const {
  const auto results = values.transpose(0, 2)
                           .expand({means_.size(0), -1, means_.size(2)})
                           .clone(at::MemoryFormat::Contiguous);
  for (std::int64_t d = 0; d < means_.size(0); ++d) work(of(d), values_of(results[d]));
  return results.transpose(0, 2);
}

Tensor LineMixtures::quantiles(const Tensor& shares, double reach, std::size_t halvings) const {
  return mapped(shares, [&](const auto& mixtures, auto values) {
    kernel::from_ranks(mixtures, reach, halvings, values);
  });
}

Tensor LineMixtures::mean_cells(const Tensor& nodes, std::span<const kernel::CellMap> maps) const {
  TORCH_CHECK(std::ssize(maps) == means_.size(0));
  const auto means = means_.new_empty({means_.size(0), means_.size(2)});
  for (std::int64_t d = 0; d < means_.size(0); ++d)
    kernel::mean_cells(of(d), to_vector(nodes), maps[d], values_of(means[d]).data());
  return means.t();
}

}  // namespace ergon
