#include "models/row_marginals.hpp"

#include "density/exact_energy.hpp"
#include "export/tracer.hpp"

namespace ergon {

RowMarginals::RowMarginals(const ConditionalEnergy& energy, ConditionalEnergy::Given rows)
    : energy_(&energy),
      rows_(std::move(rows)),
      base_(rows_.base.marginals()),
      weights_(exp_of(energy.shape().outputs == 1
                          ? rows_.whole.log_weights.unsqueeze(2)
                          : log_normalised(base_.log_weights.unsqueeze(2) + rows_.log_presence))),
      lines_(suits_exact_kernel(weights_) ? std::optional(LineMixtures(base_, weights_))
                                          : std::nullopt),
      stratum_importance_weights_(stratum_importance_weights()) {
  if (!is_tilted()) return;
  const auto& shape = energy.shape();
  cumulative_ =
      energy.is_by_ranks()
          ? at::constant_pad_nd((rows_.importance_weights * energy.cell_edges().diff()).cumsum(1),
                                {1, 0})
          : at::constant_pad_nd(masses().unflatten(1, {-1, shape.strata}).transpose(1, 2).cumsum(1),
                                {0, 0, 0, 0, 1, 0});
}

Tensor RowMarginals::cells_of(const Tensor& ranks) {
  return (ConditionalEnergy::angle_of(ranks.squeeze(2).nan_to_num(0)) * ConditionalEnergy::kCells)
      .clamp_max(ConditionalEnergy::kCells - 1)
      .to(at::kLong);
}

Tensor RowMarginals::nodes() const {
  return (base_.means.unsqueeze(2) +
          base_.log_scales.exp().unsqueeze(2) * energy_->stratum_means().unsqueeze(1))
      .flatten(1, 2);
}

Tensor RowMarginals::stratum_importance_weights() const {
  const auto& shape = energy_->shape();
  if (!is_tilted()) return at::ones_like(energy_->stratum_means()).unsqueeze(1);
  if (energy_->is_by_ranks())
    return rows_.importance_weights.gather(1, cells_of(shares_in_base(nodes())))
        .unflatten(1, {-1, shape.strata, 1});
  const auto importance_weights =
      rows_.importance_weights.unsqueeze(3).expand({-1, -1, -1, shape.outputs});
  // f leaves a point alone if another of its coordinates does not exist.
  const auto others = (rows_.log_presence.sum(2, /*keepdim=*/true) - rows_.log_presence).exp();
  return 1 + others.unsqueeze(2) * (importance_weights.gather(2, energy_->draw_order(rows_)) - 1);
}

Tensor RowMarginals::masses() const {
  const auto masses = (weights_.unsqueeze(2) * stratum_importance_weights_).flatten(1, 2);
  return masses / masses.sum(1, /*keepdim=*/true);
}

Tensor RowMarginals::mean_cells(const std::function<Tensor(const Tensor&)>& cells_at,
                                std::span<const kernel::CellMap> maps) const {
  if (lines_ && !is_tilted()) return lines_->mean_cells(energy_->stratum_means(), maps);
  return (masses() * cells_at(nodes())).sum(1);
}

Tensor RowMarginals::chances() const {
  const auto chances = exp_of(base_.log_chances);
  const auto weights = exp_of(base_.log_weights);
  // The kernel leaves the rows last in memory, and a sum is slow unless its result is so too.
  auto from_base = (weights.unsqueeze(2) * chances).movedim(0, 2).sum(0).t();
  if (!is_tilted()) return from_base;
  const auto importance_weights = energy_->is_by_ranks()
                                      ? stratum_importance_weights_.squeeze(3).mean(2)
                                      : rows_.importance_weights.mean(2);
  const auto tilted = weights * (1 + rows_.log_presence.sum(2).exp() * (importance_weights - 1));
  return at::where(energy_->is_gate() > 0, from_base,
                   (tilted / tilted.sum(1, /*keepdim=*/true)).unsqueeze(1).bmm(chances).squeeze(1));
}

Tensor RowMarginals::shares_in_base(const Tensor& coordinates) const {
  if (lines_) return lines_->ranks(coordinates);
  if (energy_->shape().outputs == 1) return rows_.whole.ranks(coordinates);
  return (base_.shares_below(coordinates) * weights_.unsqueeze(1)).sum(2);
}

Tensor RowMarginals::shares_below(const Tensor& coordinates) const {
  if (!is_tilted()) return shares_in_base(coordinates);
  const auto& shape = energy_->shape();
  if (energy_->is_by_ranks()) {
    const auto ranks = shares_in_base(coordinates);
    const auto cells = cells_of(ranks);
    return (cumulative_.gather(1, cells) +
            rows_.importance_weights.gather(1, cells) *
                (ranks.squeeze(2) - energy_->cell_edges().take(cells)))
        .unsqueeze(2);
  }
  const auto places = base_.shares_below(coordinates) * shape.strata;
  const auto strata = places.nan_to_num(0).clamp_max(shape.strata - 1).to(at::kLong);
  return cumulative_.gather(1, strata)
      .lerp(cumulative_.gather(1, strata + 1), places - strata)
      .sum(2);
}

Tensor RowMarginals::ranks_at(const Tensor& shares) const {
  const auto own = shares.squeeze(2).contiguous();
  const auto cells = at::searchsorted(cumulative_.slice(1, 1, -1).contiguous(), own);
  return (energy_->cell_edges().take(cells) +
          (own - cumulative_.gather(1, cells)) / rows_.importance_weights.gather(1, cells))
      .unsqueeze(2);
}

Tensor RowMarginals::quantiles(const Tensor& shares) const {
  if (lines_ && (!is_tilted() || energy_->is_by_ranks()))
    return lines_->quantiles(is_tilted() ? ranks_at(shares) : shares, kReach, kHalvings);
  const auto reach = kReach * base_.log_scales.exp();
  const auto lowest = (base_.means - reach).amin(1, /*keepdim=*/true);
  const auto width = (base_.means + reach).amax(1, /*keepdim=*/true) - lowest;
  return traced::repeat(kHalvings, lowest + width / 2 + 0 * shares,
                        [&](const Tensor& middle, const Tensor& i) {
                          const auto step = width * at::pow(0.5, i.to(at::kDouble) + 2);
                          return middle + at::where(shares_below(middle) < shares, step, -step);
                        });
}

}  // namespace ergon
