#include "rows/inputs/held_out.hpp"

#include "rows/prediction_scores.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kMostCalibrating = 2000;
constexpr std::int64_t kHalvings = 9;
// The range of the drift's deviation, in the targets' own.
constexpr double kLeastDrift = 1e-3;
constexpr double kMostDrift = 10;
/// Of one stretch's coverage. A break in a series would otherwise set the width for all time.
constexpr double kMostShortfall = 0.04;
constexpr std::array kSlotDrifts{0.0, 0.01, 0.02, 0.04, 0.08, 0.15, 0.3, 0.6, 1.2};

}  // namespace

OwnStart::OwnStart(const std::shared_ptr<Potential>& own) {
  for (const auto& [name, tensor] : own ? tensors_of(*own) : NamedTensors())
    kept_.push_back(
        {.place = tensor, .values = tensor.detach().clone(), .is_trained = tensor.requires_grad()});
}

void OwnStart::exchange() {
  for (auto& [place, values, is_trained] : kept_) {
    const auto before = place.detach().clone();
    const bool was_trained = place.requires_grad();
    place.set_requires_grad(false).set_data(std::exchange(values, before).clone());
    place.set_requires_grad(std::exchange(is_trained, was_trained));
  }
}

Tensor over(std::vector<HeldOut>& all, const std::function<Tensor(const HeldOut&)>& work) {
  std::vector<Tensor> results;
  for (auto& one : all) {
    one.own.exchange();
    results.push_back(work(one));
    one.own.exchange();
  }
  return at::cat(results);
}

Tensor coverages(const Predictor& model, const Tensor& x, const Tensor& log_shares) {
  const auto count = model.network->shape().outputs;
  // Any fixed spread over their steps serves, if it owes nothing to the rows.
  auto generator = seeded_generator(0);
  const auto points = model.target_map
                          ->encode(x.index_select(1, model.targets),
                                   at::rand({x.size(0), count}, generator, at::kDouble))
                          .y.slice(1, 0, count);
  const auto ranks = in_blocks(x.size(0), model.block_rows(), [&](const auto& cut) {
    return std::vector{RowMarginals(*model.network, model.given(cut(x), cut(log_shares)))
                           .shares_below(cut(points).unsqueeze(1))
                           .squeeze(1)};
  })[0];
  return ((ranks - 0.5).abs() < PredictionScores::kLevel / 2) + 0 * points;
}

Tensor fit_drift(std::vector<HeldOut>& all, Extrapolation::Novelty novelty) {
  const auto& shape = all[0].model->network->shape();
  auto drift = at::zeros({shape.outputs + 1}, at::kDouble);
  const auto mean_of = [&](const auto& measure) {
    return over(all,
                [&](const HeldOut& one) {
                  one.model->extrapolation->drift[novelty] = drift;
                  const auto some = evenly_spaced(one.judged.size(0), kMostCalibrating);
                  return measure(*one.model, one.judged.index_select(0, some)).unsqueeze(0);
                })
        .nanmean(0);
  };
  if (shape.outputs > 0) {
    const auto variances = drift.slice(0, 0, shape.outputs);
    const auto is_short = [&] {
      return mean_of([](const auto& model, const auto& x) {
               return coverages(model, x).nanmean(0).clamp_min(PredictionScores::kLevel -
                                                               kMostShortfall);
             }) < PredictionScores::kLevel;
    };
    const auto needs_any = is_short();
    auto low = at::full_like(variances, kLeastDrift).log();
    auto high = at::full_like(variances, kMostDrift).log();
    for (std::int64_t i = 0; i < kHalvings && needs_any.any().item<bool>(); ++i) {
      const auto middle = (low + high) / 2;
      variances.copy_((2 * middle).exp() * needs_any);
      const auto is_low = is_short();
      low = at::where(is_low, middle, low);
      high = at::where(is_low, high, middle);
    }
    variances.copy_((2 * high).exp() * needs_any);
  }
  const auto energy_at = [&](double rate) {
    drift[shape.outputs] = rate;
    return scalar(
        mean_of([](const auto& model, const auto& x) { return model.marginal_energy(x).mean(); }));
  };
  double best = 0;
  for (double lowest = HUGE_VAL; const double rate : kSlotDrifts) {
    const double energy = shape.groups.empty() ? lowest : energy_at(rate);
    if (!(energy < lowest)) break;
    std::tie(best, lowest) = std::tie(rate, energy);
  }
  drift[shape.outputs] = best;
  for (const auto& one : all) one.model->extrapolation->drift[novelty] = drift;
  return drift;
}

}  // namespace ergon
