#include "density/rare_levels.hpp"

#include "core/limits.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kMostRows =
    200;  // With more, enough are held out for the mixture's size to see.
constexpr double kRareShare = 0.05;
constexpr std::int64_t kMostTried = 100;
constexpr double kPriorRows = 10;     // That are like the mixture's usual component.
constexpr double kClearGain = 10;     // In nats, over all of the level's rows.
constexpr double kSlightGain = 1;     // Likewise, for a change of one number.
constexpr double kLeftBehind = 0.01;  // Of the level's probability.

/// For `rows`, which all have the indicator `level`.
MixtureParameters component_for(const Tensor& rows, std::int64_t level,
                                const MixtureParameters& mixture) {
  const auto layout = mixture.layout();
  const auto count = static_cast<double>(rows.size(0));
  const auto mean = layout.coordinates_of(rows).mean(0, /*keepdim=*/true);
  const auto centred = layout.coordinates_of(rows) - mean;
  const auto usual = (mixture.weights.view({-1, 1, 1}) * mixture.covariances).sum(0);
  const double prior = kPriorRows + static_cast<double>(layout.continuous);
  auto chances =
      (layout.indicators_of(rows).sum(0) + kPriorRows * mixture.weights.matmul(mixture.chances)) /
      (count + kPriorRows);
  chances.masked_fill_(layout.owners() == layout.owners()[level], 1e-9)[level] = 1 - 1e-6;
  return {.weights = at::ones({1}, at::kDouble),
          .means = mean,
          .covariances = ((centred.t().mm(centred) + prior * usual) / (count + prior)).unsqueeze(0),
          .chances = chances.unsqueeze(0),
          .groups = mixture.groups};
}

/// Each component's probability of `level` is multiplied by its factor, and that of other levels
/// stays.
MixtureParameters scaled(MixtureParameters mixture, std::int64_t level, const Tensor& factors) {
  const auto owners = mixture.layout().owners();
  const auto own = mixture.chances.select(1, level);
  const auto totals = 1 + (factors - 1) * own;
  const auto chances = mixture.chances.select_scatter(factors * own, 1, level);
  mixture.chances = at::where(owners == owners[level], chances / totals.unsqueeze(1), chances);
  mixture.weights = mixture.weights * totals / mixture.weights.dot(totals);
  return mixture;
}

/// `[N, K]`: each component's log-density at each row, with its weight.
Tensor log_terms(const MixtureForm& form, const Tensor& rows) {
  const auto layout = form.layout();
  const auto residuals =
      form.factors.matmul(layout.coordinates_of(rows).t()) + form.offsets.unsqueeze(2);
  return form.log_scales + layout.indicators_of(rows).mm(form.level_weights.t()) -
         residuals.square().sum(1).t() / 2;
}

/// An average of fits spreads a level over components that have none of its rows. These factors
/// take it back, as far as leaving each row out bears that out. `masses` are its probabilities now.
std::optional<Tensor> gathering_factors(const Tensor& responsibilities, const Tensor& masses) {
  const auto count = responsibilities.size(0);
  const auto shares = masses / masses.sum();
  const auto counts = responsibilities.sum(0);
  const auto ratios =
      (responsibilities * (counts - responsibilities) / (count - 1) / shares).sum(1);
  const auto trusts = at::linspace(0, 1 - kLeftBehind, 20, at::kDouble);
  const auto [gain, best] = (at::outer(trusts, ratios - 1)).log1p().sum(1).max(0);
  if (scalar(gain) < kSlightGain) return std::nullopt;
  return 1 + trusts[best] * (counts / count / shares - 1);
}

}  // namespace

MixtureParameters with_rare_levels(MixtureParameters mixture, const Tensor& rows) {
  const auto layout = mixture.layout();
  if (layout.continuous == 0 || !layout.has_levels()) return mixture;
  const auto counts = layout.indicators_of(rows).sum(0);
  const auto is_rare =
      (counts >= 2 * kFewestRowsInMean) &
      (counts <= std::min<double>(kMostRows, kRareShare * static_cast<double>(rows.size(0))));
  const auto start = mixture;
  const auto form = start.form();
  for (const auto rare = is_rare.nonzero().flatten().slice(0, 0, kMostTried);
       const auto level : values_of<std::int64_t>(rare)) {
    const auto own = rows.index({rows.select(1, layout.continuous + level) > 0.5}).to(at::kDouble);
    const auto terms = log_terms(form, own);
    const auto masses = start.weights * start.chances.select(1, level);
    const double share = scalar(masses.sum());
    // Each half is judged by a fit to the other.
    double gain = scalar((std::log(share) - terms.logsumexp(1)).sum());
    const auto halves = own.chunk(2);
    for (std::size_t half = 0; half < 2; ++half)
      gain += scalar(
          log_terms(component_for(halves[1 - half], level, start).form(), halves[half]).sum());
    if (gain > kClearGain) {
      mixture = blend(scaled(mixture, level, at::full_like(mixture.weights, kLeftBehind)),
                      component_for(own, level, start), (1 - kLeftBehind) * share);
    } else if (const auto factors = gathering_factors(terms.softmax(1), masses)) {
      mixture =
          scaled(mixture, level,
                 at::constant_pad_nd(*factors, {0, mixture.weights.numel() - factors->numel()}, 1));
    }
  }
  return mixture;
}

}  // namespace ergon
