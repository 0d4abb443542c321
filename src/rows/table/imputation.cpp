#include "rows/table/imputation.hpp"

#include <numbers>
#include <set>

namespace ergon {
namespace {

/// `values` and `weights` are `[N, S]`. Gives `[N, levels]`.
Tensor weighted_quantiles(const Tensor& values, const Tensor& weights, const Tensor& levels) {
  const auto [sorted, order] = values.sort(1);
  const auto cumulative = weights.gather(1, order).cumsum(1);
  const auto ranks = at::searchsorted(cumulative, levels.repeat({values.size(0), 1}));
  return sorted.gather(1, ranks.clamp_max(values.size(1) - 1));
}

/// Summing deviations from one draw leaves a constant exactly as it is.
Tensor weighted_means(const Tensor& values, const Tensor& weights) {
  const auto first = values.slice(1, 0, 1);
  return first + (weights * (values - first)).sum(1, /*keepdim=*/true);
}

/// `[N, 4]`
Tensor summarise_column(const Tensor& values, const Tensor& weights, const Transform& transform,
                        double level) {
  const auto none = at::full({values.size(0), 1}, NAN, at::kDouble);
  if (transform.is_category()) {
    const auto [chance, likeliest] =
        at::zeros({values.size(0), 1 + values.max().item<std::int64_t>()}, at::kDouble)
            .scatter_add_(1, values.to(at::kLong), weights)
            .max(1, /*keepdim=*/true);
    return at::cat({likeliest.to(at::kDouble), none, none, chance}, 1);
  }
  const auto quantiles =
      weighted_quantiles(values, weights, at::tensor({0.5, (1 - level) / 2, (1 + level) / 2}));
  auto estimate = weighted_means(values, weights);
  if (!transform.levels.empty() || transform.is<DatePart>()) {
    estimate = quantiles.slice(1, 0, 1);
  } else if (transform.rounding.snaps) {
    estimate = values.gather(1, (values - estimate).abs().argmin(1, /*keepdim=*/true));
  } else if (transform.decimals >= 0) {
    estimate = estimate.round(transform.decimals);
  }
  return at::cat({estimate, quantiles.slice(1, 1), none}, 1);
}

/// An angle's draws, each moved by whole turns to lie near their mean direction.
Tensor unwrapped(const Tensor& values, const Tensor& weights, const Rules& rules,
                 std::int64_t column) {
  const auto angle = std::ranges::find_if(rules.all(), [&](const Rule& rule) {
    return rule.kind == Rule::Kind::angle && rule.column == column;
  });
  if (angle == rules.all().end()) return values;
  const double turn = angle->allowed.length();
  const auto radians = 2 * std::numbers::pi / turn * values;
  const auto centre =
      at::atan2((weights * radians.sin()).sum(1, true), (weights * radians.cos()).sum(1, true)) /
      (2 * std::numbers::pi);
  return values - turn * (values / turn - centre).round();
}

/// Each column's estimate was made alone, so together they may break a rule. An angle's interval
/// then runs through the end of its turn, where it starts above its end.
void keep_rules(const Tensor& summaries, const Tensor& is_free, const Rules& rules) {
  const auto estimates = rules.kept(summaries.select(2, 0), is_free);
  for (const auto& rule : rules.all()) {
    if (rule.kind != Rule::Kind::angle) continue;
    for (const auto end : {1, 2})
      summaries.select(2, end).copy_(Rules({rule}, 1).mended(summaries.select(2, end), is_free));
  }
  summaries.select(2, 0).copy_(estimates);
}

/// A total and its terms are taken from one draw, the plausible one nearest to their means, so that
/// they add up.
void make_consistent(const Tensor& estimates, const Tensor& draws, const Tensor& weights,
                     const Transform& total) {
  auto places = std::get<Remainder>(total.part).sum.sources;
  places.push_back(total.column);
  const auto columns = at::tensor(places);
  const auto values = draws.index_select(2, columns);
  const auto distances = (values - weighted_means(values, weights.unsqueeze(2))).abs().sum(2);
  const auto nearest =
      distances.masked_fill(weights < 0.1 * weights.amax(1, /*keepdim=*/true), INFINITY).argmin(1);
  estimates.index_copy_(1, columns, values.index({at::arange(values.size(0)), nearest}));
}

}  // namespace

Tensor summarise_draws(const Tensor& x, const Tensor& draws, const Tensor& weights,
                       const Schema& schema, double level) {
  const auto& transforms = schema.transforms();
  auto summaries = at::stack({x, x, x, at::ones_like(x)}, 2);
  std::set<std::int64_t> done;
  for (const auto& transform : transforms) {
    const auto rows = x.select(1, transform.column).isnan().nonzero().flatten();
    if (rows.numel() == 0 || !done.insert(transform.column).second) continue;
    const auto own_weights = weights.index_select(0, rows);
    const auto values = unwrapped(draws.select(2, transform.column).index_select(0, rows),
                                  own_weights, schema.rules(), transform.column);
    summaries.select(1, transform.column)
        .index_copy_(0, rows, summarise_column(values, own_weights, transform, level));
  }
  for (const auto& transform : transforms) {
    if (transform.is<Remainder>())
      make_consistent(summaries.select(2, 0), draws, weights, transform);
  }
  if (!schema.rules().empty()) keep_rules(summaries, x.isnan(), schema.rules());
  return summaries;
}

}  // namespace ergon
